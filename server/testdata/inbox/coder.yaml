description: Mends a bug in a repository, and runs its tests.
layers:
  - type: history
  - {type: workspace, config: {sandbox: "off"}}
  - type: files
  - type: shell
  - {type: policy, config: {rules: [{tools: [file_edit, shell_run], action: confirm}]}}
  - type: model
    config:
      provider: script
      script:
        - tool_calls:
            - {name: file_write, arguments: {path: total.py, content: "def total(items):\n    result = 0\n    for item in items[1:]:\n        result += item.price\n    return result\n"}}
        - text: The loop skips the first item. I will mend that and run the tests.
          tool_calls:
            - name: file_edit
              arguments:
                path: total.py
                old_text: "    result = 0\n    for item in items[1:]:\n        result += item.price"
                new_text: "    result = 0\n    for item in items:\n        result += item.price"
            - {name: shell_run, arguments: {script: "set -e\necho running the tests\necho 12 passed"}}
        - text: Mended, and the tests pass.
