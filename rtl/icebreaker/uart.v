// 8N1.
`timescale 1ns / 1ps

// `valid` is high for one cycle, in the middle of a good stop bit.
module uart_rx #(parameter CLOCKS_PER_BIT = 12) (
  input  wire clk, rst, line,
  output reg  [7:0] data,
  output reg  valid
);
  reg [1:0] sync;
  reg [15:0] timer;
  reg [3:0] bits_left;
  always @(posedge clk) begin
    sync <= {sync[0], line};
    timer <= timer - 16'd1;
    valid <= 0;
    if (bits_left == 0) begin
      timer <= CLOCKS_PER_BIT / 2 - 1;
      if (!sync[1]) bits_left <= 10;
    end else if (timer == 0) begin
      timer <= CLOCKS_PER_BIT - 1;
      bits_left <= bits_left == 10 && sync[1] ? 4'd0 : bits_left - 4'd1;  // a glitch is no start bit
      if (bits_left == 1) valid <= sync[1];
      else data <= {sync[1], data[7:1]};
    end
    if (rst) {sync, bits_left, valid} <= {2'b11, 4'd0, 1'b0};
  end
endmodule

// Takes `data` when `valid` and not `busy`.
module uart_tx #(parameter CLOCKS_PER_BIT = 12) (
  input  wire clk, rst,
  input  wire [7:0] data,
  input  wire valid,
  output wire busy, line
);
  reg [8:0] inverted;  // so that the line idles high before the first reset too
  reg [15:0] timer;
  reg [3:0] bits_left;
  assign busy = bits_left != 0;
  assign line = !inverted[0];
  always @(posedge clk) begin
    timer <= timer == 0 || !busy ? CLOCKS_PER_BIT - 1 : timer - 16'd1;
    if (!busy && valid) {inverted, bits_left} <= {~data, 1'b1, 4'd10};
    else if (busy && timer == 0) {inverted, bits_left} <= {inverted >> 1, bits_left - 4'd1};
    if (rst) {inverted, bits_left} <= 0;
  end
endmodule
