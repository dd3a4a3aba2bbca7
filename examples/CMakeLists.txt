# Each *.cpp here is an example program.
