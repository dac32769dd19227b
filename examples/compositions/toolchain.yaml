# Runs to its end with no key: the model is a script, and the tools are real.
# Add --model openai/gpt-6-luna, or any other, and a real model answers.
description: Reports on the Go toolchain of this machine.
layers:
  - type: prompt
    config:
      system: You answer questions about this machine's Go toolchain. Use the tools, and be brief.
      user: Which Go is installed, and where does it keep modules?
  - type: tools
    config:
      tools:
        - name: go_env
          description: Read one setting of the Go toolchain.
          parameters:
            type: object
            properties:
              name: {type: string, enum: [GOVERSION, GOMODCACHE, GOOS, GOARCH, GOROOT]}
            required: [name]
          command: [go, env, "${args.name}"]
          idempotent: true
  - type: model
    config:
      provider: script
      script:
        - tool_calls:
            - {name: go_env, arguments: {name: GOVERSION}}
            - {name: go_env, arguments: {name: GOMODCACHE}}
        - text: I am a scripted model, so I cannot read those results. The two calls of go_env were real.
