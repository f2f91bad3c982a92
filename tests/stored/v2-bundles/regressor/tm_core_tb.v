// Self-checking testbench for tm_core, in plain Verilog-2005. It ends with PASS or FAIL.
//
//   iverilog -o tb tm_core_tb.v tm_core.v && vvp tb
//
// Each line of tm_core_vectors.txt, or of the file named by +vectors=, is a command and two operands in
// hexadecimal. With +report it checks nothing, and prints what happens for another program to judge.
`timescale 1ns / 1ps
/* verilator lint_off WIDTH */
module tm_core_tb;
  localparam END = 0, SEND = 1, EXPECT = 2, WAIT = 3, WRITE = 4, READ = 5, RESET = 6, STALL = 7, PINS = 8, INTERRUPT = 14, NONE = 15;
  localparam IN = 32, OUT = 32, OPERAND = 32;
  localparam [63:0] PATIENCE = 64'd7101;  // cycles with no transfer before the core counts as hung
  localparam EXPECTED = 1 << 16;

  reg aclk = 0, aresetn = 0, was_reset = 0;
  always #5 aclk = !aclk;

  reg  [IN-1:0] s_axis_tdata = 0;
  reg  s_axis_tlast = 0, s_axis_tvalid = 0, m_axis_tready = 0;
  wire [OUT-1:0] m_axis_tdata;
  wire s_axis_tready, m_axis_tlast, m_axis_tvalid, error;
  reg  [7:0] address = 0;
  reg  [31:0] wdata = 0;
  reg  awvalid = 0, wvalid = 0, arvalid = 0;
  wire awready, wready, bvalid, arready, rvalid;
  wire [1:0] bresp, rresp;
  wire [31:0] rdata;

  tm_core dut (
    .aclk(aclk), .aresetn(aresetn), .error(error),
    .s_axil_awaddr(address), .s_axil_awvalid(awvalid), .s_axil_awready(awready),
    .s_axil_wdata(wdata), .s_axil_wstrb(4'hf), .s_axil_wvalid(wvalid), .s_axil_wready(wready),
    .s_axil_bresp(bresp), .s_axil_bvalid(bvalid), .s_axil_bready(1'b1),
    .s_axil_araddr(address), .s_axil_arvalid(arvalid), .s_axil_arready(arready),
    .s_axil_rdata(rdata), .s_axil_rresp(rresp), .s_axil_rvalid(rvalid), .s_axil_rready(1'b1),
    .s_axis_tdata(s_axis_tdata), .s_axis_tlast(s_axis_tlast),
    .s_axis_tvalid(s_axis_tvalid), .s_axis_tready(s_axis_tready),
    .m_axis_tdata(m_axis_tdata), .m_axis_tlast(m_axis_tlast),
    .m_axis_tvalid(m_axis_tvalid), .m_axis_tready(m_axis_tready)
  );

  wire parity = ^{s_axis_tready, m_axis_tdata, m_axis_tlast, m_axis_tvalid, error, awready, wready, bresp, bvalid, arready, rdata, rresp, rvalid};
  wire [1:0] pins = {dut.has_model, error};

  reg [OUT:0] expected [0:EXPECTED-1];
  reg [OPERAND-1:0] a, b;
  reg [8*1000-1:0] path;
  reg [63:0] cycle = 0, silence = 0;
  reg [31:0] random = 1;
  reg [3:0] command = NONE;
  reg report, ended = 0;
  integer file, fields, stall = 0, pause = 0, replies = 0, queued = 0, checked = 0;

  initial begin
    report = $test$plusargs("report");
    if ($value$plusargs("vectors=%s", path)) file = $fopen(path, "r");
    else file = $fopen("tm_core_vectors.txt", "r");
    if (file == 0) fail("cannot open the vectors");
  end

  task fail(input [8*48-1:0] why);
    begin
      if (report) $display("@fault %0s", why);
      else $display("FAIL at cycle %0d: %0s", cycle, why);
      ended = 1;
`ifdef __ICARUS__
      $fatal(1);
`elsif VERILATOR
      $fatal(1);
`endif
      $finish;
    end
  endtask

  task finish_command;
    begin
      if (report && command != SEND && command != READ && command != WRITE && command != PINS)
        $display("@done %0h", cycle);
      if (report && command != SEND) $fflush;
      command = NONE;
      silence = 0;
    end
  endtask

  always @(posedge aclk) if (!ended) begin
    cycle = cycle + 1;
    silence = silence + 1;
    random = random * 1664525 + 1013904223;
    // Now and then, replies are not taken for so long that the queues fill.
    if (pause > 0) pause = pause - 1;
    else if (stall > 0 && random[27:19] == 0) pause = 100;
    m_axis_tready <= random[31:20] % 100 >= stall && (pause == 0 || stall == 0);
    if (report && cycle[7:0] == 0) begin $display("@tick %0h", cycle); $fflush; end
    if (silence > PATIENCE) fail("the core stopped answering");
    if (was_reset && parity !== 1'b0 && parity !== 1'b1) fail("an output was X");

    if (aresetn && m_axis_tvalid && m_axis_tready) begin
      if (report) $display("@word %0h %0h %0h", cycle, m_axis_tlast, m_axis_tdata);
      else if (checked == queued) fail("the core sent a word that no packet asked for");
      else if ({m_axis_tlast, m_axis_tdata} !== expected[checked % EXPECTED]) begin
        $display("word %0d: expected %h, got %h", checked, expected[checked % EXPECTED], {m_axis_tlast, m_axis_tdata});
        fail("wrong word");
      end
      checked = checked + 1;
      replies = replies + m_axis_tlast;
      silence = 0;
    end

    case (command)
      SEND: if (s_axis_tvalid && s_axis_tready) begin
        if (report && s_axis_tlast) $display("@sent %0h", cycle);
        s_axis_tvalid <= 0;
        finish_command;
      end else if (random[19:8] % 100 >= stall) s_axis_tvalid <= 1;
      WAIT: if (replies >= a) begin
        if (b == 0) finish_command;
        b = b - 1;
        silence = 0;
      end
      RESET: begin
        aresetn <= 1;
        was_reset = 1;
        finish_command;
      end
      PINS: begin
        if (report) $display("@done %0h %0h", cycle, pins);
        else if (pins !== b) fail("wrong value of error or has_model");
        finish_command;
      end
      WRITE: begin
        if (awready) awvalid <= 0;
        if (wready) wvalid <= 0;
        if (bvalid) begin
          if (report) $display("@done %0h %0h", cycle, bresp);
          else if (bresp != 0) fail("a register refused a write");
          finish_command;
        end
      end
      READ: begin
        if (arready) arvalid <= 0;
        if (rvalid) begin
          if (report) $display("@done %0h %0h %0h", cycle, rresp, rdata);
          else if (rresp != 0 || rdata !== b) fail("wrong register value");
          finish_command;
        end
      end
      default: ;
    endcase

    while (command == NONE && !ended) begin
      fields = $fscanf(file, "%h %h %h", command, a, b);
      if (fields != 3) fail("the vectors end too early");
      else case (command)
        SEND: begin
          {s_axis_tlast, s_axis_tdata} <= {a[0], b[IN-1:0]};
          s_axis_tvalid <= random[19:8] % 100 >= stall;
        end
        EXPECT: begin
          expected[queued % EXPECTED] = {a[0], b[OUT-1:0]};
          queued = queued + 1;
          command = NONE;
        end
        STALL: begin
          stall = a;
          random = b;
          finish_command;
        end
        RESET: aresetn <= 0;
        WRITE: {address, wdata, awvalid, wvalid} <= {a[7:0], b[31:0], 2'b11};
        READ: {address, arvalid} <= {a[7:0], 1'b1};
        END: begin
          if (!report) $display("PASS: %0d words checked in %0d cycles", checked, cycle);
          ended = 1;
          $finish;
        end
        default: ;
      endcase
    end
  end
endmodule
