# A coding agent for the repository that this file is in. Its scripts need bubblewrap.
#
#   compose chat NAME.yaml
description: Reads, changes and tests the code in this folder.
limits:
  max_turns: 100
  per_prompt: {max_turns: 200} # this one also counts across approvals
layers:
  - type: prompt
    config:
      system: |
        You work on the code in your workspace. Read before you edit, make the smallest change
        that does the job, and run the tests to be sure. Commit only when you are asked to, and
        then only the files that you changed. End with what you changed and why.
      instructions: [AGENTS.md] # read if it exists
      user: Tell me what is in this folder. # for a run that is given no prompt
      date: true

  - type: history

  # Scripts see this folder and the system's programs, and have no network.
  - type: workspace
    config:
      root: .
      limits: {memory: 4GiB, processes: 512, file_size: 2GiB}
      # What your tools need from elsewhere, such as a virtualenv, a toolchain or a cache:
      # readable: ["${env.VIRTUAL_ENV}", "${env.HOME}/go/pkg/mod"]
      # writable: [../build-cache]
      # network: true

  - type: files
  - type: shell

  # Reading is free. An edit or a script waits for you, until you answer "always" for its tool.
  - type: policy
    config:
      rules:
        - {tools: [file_edit, file_write, shell_run, shell_input], action: confirm}

  # A scripted model needs no key, and says the same whatever it is asked. For a real one
  # add --model openai/gpt-6.2-sol to the command, or make the config
  #   {provider: openai, model: gpt-6.2-sol}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: file_read, arguments: {path: .}}]
        - text: I have listed the folder. (I am a script; --model swaps in a real model.)
