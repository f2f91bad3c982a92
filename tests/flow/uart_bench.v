// The board behind its serial line. A number below 0x100 on standard input is a byte to send; 0x100 asks for the
// next byte received, which is printed.
`timescale 1ns / 1ps
module uart_bench;
  localparam BIT = 1000, CLOCK = 83.333;
  reg clk = 0, rx = 1;
  wire tx;
  always #(CLOCK / 2) clk = !clk;
  icebreaker board (.clk(clk), .button_n(1'b1), .rx(rx), .tx(tx), .red_n(), .green_n());

  reg [7:0] received[0:255];
  reg [7:0] head = 0, tail = 0, incoming;
  always begin
    @(negedge tx) #(BIT / 2);
    repeat (8) #BIT incoming = {tx, incoming[7:1]};
    #BIT received[head] = incoming;
    head = head + 1;
  end

  reg [8:0] command;
  integer i, input_file;
  initial begin
    input_file = $fopen("/dev/stdin", "r");
    #200_000;
    while ($fscanf(input_file, "%h", command) == 1)
      if (command[8]) begin
        for (i = 0; head == tail; i = i + 1) #BIT if (i > 100_000) $fatal(1);
        $display("%h", received[tail]);
        $fflush;
        tail = tail + 1;
      end else begin
        rx = 0;
        for (i = 0; i < 8; i = i + 1) #BIT rx = command[i];
        #BIT rx = 1;
        #BIT;
      end
    $finish;
  end
endmodule
