principals:
  - {name: app, token_env: APP_TOKEN, can: [run, read]}
  - {name: kim, token_env: KIM_TOKEN, can: [read, approve], groups: [finance]}
