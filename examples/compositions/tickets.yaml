# A ticket is sorted, answered, reviewed until the reply is good, and sent once a person agrees.
#
#   compose run tickets.yaml "I was charged twice." --session ticket --no-input
#   compose resume --session ticket --approve all
#   compose explain tickets.yaml --graph
#
# The models are scripts, so this needs no key. Use real ones with --model.
description: Answers a bank customer's ticket, with a review and a sign-off.
layers:
  - type: flow
    config:
      steps:
        - id: triage
          generate: |
            A bank has these teams.
            - cards: a card that is lost, stolen, blocked or has not arrived
            - payments: a transfer, a charge, a refund or an exchange rate
            - accounts: closing or deleting an account
            Only advertising is spam.

            A customer writes: ${prompt}

            Which team should answer?
          schema:
            type: object
            properties:
              team: {enum: [cards, payments, accounts, spam]}
            required: [team]

        - if: "${steps.triage.team == 'spam'}"
          return: {sent: false, team: spam}

        - id: polish
          repeat:
            - id: draft
              call: writer
              with:
                team: "${steps.triage.team}"
                task: "Answer this ticket: ${prompt} ${steps.review?.notes ?? ''}"
            - id: review
              generate: "Is this reply polite, and fit to send? ${steps.draft}"
              schema:
                type: object
                properties:
                  ok: {type: boolean}
                  notes: {type: string, description: What the writer should change.}
                required: [ok, notes]
          until: "${steps.review.ok}"
          max: 3

        - id: send
          call: send_reply
          with: {team: "${steps.triage.team}", text: "${steps.draft}"}
      output: {sent: true, team: "${steps.triage.team}"}

  - name: writer
    type: agent
    config:
      spec: agents/writer.yaml
      arguments: [team]

  - type: tools
    config:
      tools:
        - name: send_reply
          description: Send a reply to the customer.
          parameters:
            type: object
            properties:
              team: {type: string}
              text: {type: string}
            required: [team, text]
          command: [echo, "From ${args.team}: ${args.text}"]
          confirm: true

  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: final_output, arguments: {team: payments}}]
        - tool_calls: [{name: final_output, arguments: {ok: false, notes: Say when the money arrives.}}]
        - tool_calls: [{name: final_output, arguments: {ok: true, notes: ""}}]
