INCLUDE regions.ld
ENTRY(_start)

SECTIONS
{
    .text : { KEEP(*(.text.start)) *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) } > rom
    .data : { *(.data .data.* .sdata .sdata.*) } > sram AT > rom
    .bss (NOLOAD) : ALIGN(4) { zeroed_start = .; *(.bss .bss.* .sbss .sbss.*) zeroed_end = .; } > sram
    /DISCARD/ : { *(.eh_frame) }
}

stack_top = ORIGIN(sram) + LENGTH(sram);
ASSERT(SIZEOF(.data) == 0, "start.S does not copy initialized variables into RAM")
