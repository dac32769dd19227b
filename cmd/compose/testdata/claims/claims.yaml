# Each tool adds a line with its idempotency key to the ledger. A tool that a test is to
# interrupt does not end while there is a file "hold".
layers:
  - {name: cards, type: guardrail, config: {pattern: ['\d{16}'], action: redact}}
  - {name: insults, type: guardrail, config: {pattern: [swindler]}}
  - {name: clerk, type: agent, config: {spec: agents/clerk.yaml}}
  - type: tools
    config:
      tools:
        - name: pay
          description: Pay a claim.
          parameters: {type: object, properties: {cents: {type: integer}}}
          command: [sh, -c, 'echo "pay:$0 $COMPOSE_IDEMPOTENCY_KEY" >> ledger; while [ -e hold ]; do sleep 0.05; done', "${args.cents}"]
          confirm: true
        - name: notify
          description: Tell the customer.
          parameters: {type: object, properties: {by: {type: string}}}
          command: [sh, -c, 'echo "notify:$0 $COMPOSE_IDEMPOTENCY_KEY" >> ledger', "${args.by}"]
  - type: flow
    config:
      steps:
        - {id: review, call: clerk, with: {task: "${prompt}"}}
        - {id: cool_off, sleep: 1s}
        - {id: pay, call: pay, with: {cents: 500}}
        - {id: notify, call: notify, with: {by: letter}}
      output: "${prompt} ${steps.review} ${steps.pay}"
