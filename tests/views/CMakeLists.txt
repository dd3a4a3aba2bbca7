# tests/portability/run builds that file, under Eigen's configuration macros.
blr_add_test_folder(views EXCEPT configuration_test.cpp)
