# Its window does not hold its notes on the four pages of a claim. Each page has the number of a card.
description: Reviews a claim.
layers:
  - {type: history, config: {compaction: {keep_recent: 100}}}
  - type: tools
    config:
      tools:
        - name: read
          description: Read a page.
          parameters: {type: object, properties: {page: {type: integer}, notes: {type: string}}}
          command:
            - sh
            - -c
            - |
              echo "read:$0 $COMPOSE_IDEMPOTENCY_KEY" >> ../ledger
              while [ -e ../hold ]; do sleep 0.05; done
              printf 'Page %s has the card 41111111%s.' "$0" 11111111
            - ${args.page}
          idempotent: true
  - {type: model, config: {provider: openai, model: m, base_url: MODEL_URL, context_window: 2000}}
