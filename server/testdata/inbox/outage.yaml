description: Writes the notice for an outage, and asks before it goes out.
layers:
  - type: history
  - {type: workspace, config: {sandbox: "off"}}
  - type: files
  - type: ask-human
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: file_write, arguments: {path: timeline.txt, content: 09:12 errors rise}}]
        - tool_calls: [{name: file_export, arguments: {path: timeline.txt}}]
        - text: Payments have failed for 14 minutes. The notice is ready.
          tool_calls:
            - name: ask_human
              arguments:
                title: Publish the notice?
                question: It goes on the status page at once.
                urgency: high
                fields:
                  - {name: f_where, type: select, label: Region, required: true, options: [Europe, Americas, Everywhere]}
                  - {name: f_why, label: Cause, default: A fault at our card processor}
                actions: [{id: publish, label: Publish}, {id: wait, label: Not yet}]
        - text: The notice is out.
