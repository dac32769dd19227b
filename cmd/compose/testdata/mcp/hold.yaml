# It adds a line to the file begun, and then waits for the file that its prompt names.
layers:
  - type: tools
    config:
      tools:
        - {name: begin, description: Begin., command: [sh, -c, "echo begun >> begun"]}
        - name: hold
          description: Wait for a file.
          parameters: {type: object, properties: {file: {type: string}}}
          command: [sh, -c, 'until [ -e "$1" ]; do sleep 0.05; done', sh, "${args.file}"]
          idempotent: true
  - type: flow
    config:
      steps: [{call: begin}, {call: hold, with: {file: "${prompt}"}}]
      output: Released.
