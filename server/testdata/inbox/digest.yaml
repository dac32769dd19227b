description: Sums up yesterday's tickets each morning.
layers:
  - {name: mornings, type: schedule, config: {cron: "0 7 * * 1-5", timezone: Europe/Berlin, prompt: Sum up yesterday.}}
  - {type: model, config: {provider: script, script: [{text: A quiet day.}]}}
