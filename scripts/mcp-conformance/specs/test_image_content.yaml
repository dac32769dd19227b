layers:
  - {type: workspace, config: {root: media}}
  - type: files
  - type: flow
    config:
      steps:
        - {call: file_export, with: {path: pixel.png}}
