if(BLR_BUILD_EXAMPLES)
  blr_add_test_folder(examples OWN_FLAGS)
  target_link_libraries(test_examples PRIVATE blr_example_support)
endif()
