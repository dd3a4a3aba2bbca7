# The oracle's arithmetic would be far too slow unoptimised, and it includes nothing of blr.
add_library(stress_oracle OBJECT oracle.cpp)
target_link_libraries(stress_oracle PRIVATE blr_test_support)

blr_add_test_folder(stress)
target_link_libraries(test_stress PRIVATE stress_oracle)
