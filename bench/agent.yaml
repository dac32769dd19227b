# The workload's agent, for the row that starts the command itself.
layers:
  - type: prompt
    config:
      system: You look records up, one at a time, and then report on them.
  - type: history
  - type: tools
    config:
      tools:
        - name: lookup
          description: Fetch a record by its number.
          parameters: &number {type: object, properties: {number: {type: integer}}, required: [number]}
          command: [echo, "${args.number}"]
        - name: ship
          description: Ship a record. It needs an approval.
          parameters: *number
          command: [echo, shipped]
          confirm: true
  - type: model
    config:
      provider: openai
      model: bench-model
      base_url: ${env.BENCH_URL}
      api_key_env: BENCH_API_KEY
      context_window: 1000000
