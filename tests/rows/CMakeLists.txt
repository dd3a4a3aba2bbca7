# tests/portability/run builds that file, under Eigen's configuration macros.
blr_add_test_folder(rows EXCEPT configuration_test.cpp)
