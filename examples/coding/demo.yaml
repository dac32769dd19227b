# The agent that "compose init coder" writes, with a script in place of its model.
# The script fixes the bug in total.sh. docs/guides/coding-agent.md goes through it.
include: [coder.yaml]
layers:
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: file_read, arguments: {path: total.sh}}]
        - tool_calls: [{name: file_edit, arguments: {path: total.sh, old_text: sum - n, new_text: sum + n}}]
        - tool_calls: [{name: shell_run, arguments: {script: sh test.sh && git commit -qm "Fix the sum" total.sh}}]
        - text: The sum had the wrong sign. I have fixed that, and committed it.
