# The other folders ask more of each module. These cases are for the builds of ./dev portability.
if(BLR_TEST_PORTABILITY)
  blr_add_test_folder(portability OPTIMIZED)
endif()
