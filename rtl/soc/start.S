/* The CPU starts here. The firmware has no initialized variables, so only the zeroed ones need setting up. */
    .section .text.start
    .global _start
_start:
    la sp, stack_top
    la t0, zeroed_start
    la t1, zeroed_end
1:  bgeu t0, t1, 2f
    sw zero, 0(t0)
    addi t0, t0, 4
    j 1b
2:  call main
3:  j 3b
