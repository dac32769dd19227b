# compose test NAME.yaml           runs these cases offline
stub_layers: [shell] # so that they need no sandbox
# In a test no tool changes anything: a stub gives its result.
stubs:
  - {tool: file_edit, result: Changed sum.py at line 2.}
  - {tool: shell_run, result: exit code 0}
  - {tool: shell_input, result: exit code 0}
x-script: &script
  - tool_calls: [{name: file_edit, arguments: {path: sum.py, old_text: a - b, new_text: a + b}}]
  - tool_calls: [{name: shell_run, arguments: {script: python3 -m unittest}}]
  - text: The sum had the wrong sign. The tests pass now.
cases:
  - name: asks before an edit
    prompt: Make the tests pass.
    script: *script
    expect:
      waiting: [{tool: file_edit}]

  - name: asks again before a script
    prompt: Make the tests pass.
    script: *script
    answers: [{tool: file_edit, approve: true}]
    expect:
      calls: [{tool: file_edit}]
      waiting: [{tool: shell_run}]
