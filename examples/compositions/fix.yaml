# Fixes a problem in the folder that you run it in. It edits files by itself; each
# script waits for your approval and then runs in the sandbox, with no network.
# It needs bubblewrap, and OPENAI_API_KEY or another --model.
#   compose run fix.yaml "Make the tests pass." --session fix
#   compose resume --session fix --approve all
description: Fixes a problem, and asks before it runs anything.
layers:
  - type: prompt
    config:
      system: |
        You fix problems in the project in your workspace. Find the cause, make the smallest change
        that removes it, and run the tests to be sure. End with what you changed and why.
  - type: history
  - type: workspace
    config: {root: "${env.PWD}"}
  - type: files
  - type: shell
  - type: policy
    config:
      rules:
        - {tools: [shell_run, shell_input], action: confirm}
  - type: model
    config: {provider: openai, model: gpt-6.2-sol}
