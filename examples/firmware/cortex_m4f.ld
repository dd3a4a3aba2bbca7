MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 128K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 64K
}

ENTRY(reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : ALIGN(4) { data_begin = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
  .bss : { *(.bss*) . = ALIGN(4); bss_end = .; } > RAM
  .init_array : { KEEP(*(.init_array*)) } > FLASH
  data_image = LOADADDR(.data);
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}

ASSERT(SIZEOF(.init_array) == 0, "startup.cpp runs no constructors of globals")
