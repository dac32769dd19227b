stub_layers: [mcp] # so that these cases need no server
stubs:
  - {tool: notes_list_directory, result: ""}
  - {tool: notes_write_file, result: Written.}
  - {tool: notes_read_text_file, result: Oat milk}
cases:
  - name: reads freely, and asks before it writes
    expect:
      calls: [{tool: notes_list_directory}]
      waiting: [{tool: notes_write_file, args: {path: shopping.txt}}]

  - name: writes once that is approved
    answers: [{tool: notes_write_file, approve: true}]
    expect:
      calls: [{tool: notes_write_file}, {tool: notes_read_text_file}]
