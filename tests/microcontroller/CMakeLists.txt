# The code for microcontrollers, on this machine.
blr_add_test_folder(microcontroller OWN_FLAGS)
target_compile_definitions(test_microcontroller PRIVATE BLR_MICROCONTROLLER)

add_executable(paired_soak EXCLUDE_FROM_ALL ../soak/float_soak.cpp)
target_link_libraries(paired_soak PRIVATE blr_test_support)
target_compile_definitions(paired_soak PRIVATE BLR_MICROCONTROLLER)
