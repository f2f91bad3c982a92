// A preloaded learner behind a UART, for the iCEBreaker (iCE40 UP5K, 12 MHz).
//
// The line is 8N1. Each stream word travels as five bytes: 0xA0, or 0xA1 with TLAST, then the word, lowest byte
// first. There is no flow control: the host waits for each reply before it sends on.
`timescale 1ns / 1ps
module icebreaker #(
  parameter CLOCKS_PER_BIT = 12  // 1 Mbaud
) (
  input  wire clk,
  input  wire button_n,  // resets the core, which keeps its model
  input  wire rx,
  output wire tx,
  output wire red_n,     // lit after a malformed packet
  output wire green_n    // lit while the core holds a whole model
);
  // An iCE40 starts with every register at zero, which makes a reset at power-on.
  reg [7:0] powered = 0;
  reg [1:0] button = 0;
  reg aresetn = 0;
  always @(posedge clk) begin
    powered <= powered + {7'd0, !(&powered)};
    button <= {button[0], button_n};
    aresetn <= &powered && button[1];
  end

  wire [7:0] received;
  wire arrived, sending;
  reg [2:0] in_count, out_count;
  reg [31:0] in_word;
  reg [39:0] out_bytes;
  reg in_last, in_valid;
  wire in_ready, out_last, out_valid, error, has_model;
  wire [31:0] out_word;

  uart_rx #(CLOCKS_PER_BIT) receiver (.clk(clk), .rst(!aresetn), .line(rx), .data(received), .valid(arrived));
  uart_tx #(CLOCKS_PER_BIT) transmitter (
    .clk(clk), .rst(!aresetn), .data(out_bytes[7:0]), .valid(out_count != 0), .busy(sending), .line(tx)
  );

  always @(posedge clk) begin
    if (in_ready) in_valid <= 0;
    if (arrived && in_count != 0) begin
      in_word <= {received, in_word[31:8]};
      in_count <= in_count - 3'd1;
      in_valid <= in_count == 1;
    end else if (arrived && received[7:1] == 7'b1010000) begin  // any other byte here is skipped, to find the frame
      in_last <= received[0];
      in_count <= 4;
    end

    if (out_count == 0 && out_valid) begin
      out_bytes <= {out_word, 7'b1010000, out_last};
      out_count <= 5;
    end else if (out_count != 0 && !sending) begin
      out_bytes <= out_bytes >> 8;
      out_count <= out_count - 3'd1;
    end
    if (!aresetn) {in_count, in_valid, out_count} <= 0;
  end

  assign red_n = !error;
  assign green_n = !has_model;
  board_core core (
    .aclk(clk), .aresetn(aresetn), .error(error), .has_model(has_model),
    .s_axis_tdata(in_word), .s_axis_tlast(in_last), .s_axis_tvalid(in_valid), .s_axis_tready(in_ready),
    .m_axis_tdata(out_word), .m_axis_tlast(out_last), .m_axis_tvalid(out_valid), .m_axis_tready(out_count == 0),
    .s_axil_awaddr(8'd0), .s_axil_awvalid(1'b0), .s_axil_wdata(32'd0), .s_axil_wstrb(4'd0), .s_axil_wvalid(1'b0),
    .s_axil_bready(1'b0), .s_axil_araddr(8'd0), .s_axil_arvalid(1'b0), .s_axil_rready(1'b0),
    .s_axil_awready(), .s_axil_wready(), .s_axil_bresp(), .s_axil_bvalid(), .s_axil_arready(), .s_axil_rdata(),
    .s_axil_rresp(), .s_axil_rvalid()
  );
endmodule
