env: {PWD: .} # the workspace is this folder
stub_layers: [shell] # so that these cases need no sandbox
stubs:
  - {tool: file_write, result: Written.}
  - {tool: shell_run, result: ok}
  - {tool: shell_input, result: ok}
x-script: &script
  - tool_calls: [{name: file_write, arguments: {path: main.go, content: package main}}]
  - tool_calls: [{name: shell_run, arguments: {script: go test ./...}}]
  - text: The package's name was wrong. The tests pass now.
cases:
  - name: edits by itself, and asks before it runs anything
    prompt: Make the tests pass.
    script: *script
    expect:
      calls: [{tool: file_write}]
      waiting: [{tool: shell_run}]

  - name: runs the tests once that is approved
    prompt: Make the tests pass.
    script: *script
    answers: [{tool: shell_run, approve: true}]
    expect:
      calls: [{tool: file_write}, {tool: shell_run}]
