# From the headers alone, by a BLR_ABI of its own. The bound for repeated rows in accuracy_test.cpp
# is within the scatter of rounding, and holds for the arithmetic of the unoptimised kernels.
blr_add_test_folder(state/wide OWN_FLAGS)
target_compile_definitions(test_state_wide PRIVATE BLR_ABI=headers_alone)
