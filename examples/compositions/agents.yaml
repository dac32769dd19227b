# A planner hands a booking to a sub-agent, which asks a person.
#
#   compose run agents.yaml --snapshot trip.json
#   compose resume agents.yaml --snapshot trip.json --answer "By the window."
#
# The models are scripts, so this needs no key. Use real ones with --model.
description: Plans a trip, and has a sub-agent book the train.
inputs:
  city: {type: string, default: Bergen}
layers:
  - type: prompt
    config:
      system: You plan trips. Leave bookings to the booker.
      user: Get me to ${inputs.city} on Friday morning.
  - type: history
  - name: booker
    type: agent
    config: {spec: agents/booker.yaml}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: booker, arguments: {task: Book a seat on Friday morning.}}]
        - text: Seat 41 on the 08:25 is yours.
