# The sub-agent of tickets.yaml.
description: Writes the reply to a ticket.
inputs:
  team: {type: string, default: support}
layers:
  - type: prompt
    config:
      system: You write replies for the ${inputs.team} team of a bank. Be polite, and use three sentences at most.
  - type: model
    config:
      provider: script
      script:
        - text: We are sorry. The second charge is refunded, and reaches you within three days.
