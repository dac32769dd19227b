env: {PWD: .} # the workspace is this folder
cases:
  - name: reads the code, and reports what it finds
    prompt: Review this change.
    script:
      - tool_calls: [{name: file_read, arguments: {path: deploy.yaml}}]
      - tool_calls:
          - name: final_output
            arguments: {findings: [{file: deploy.yaml, line: 5, severity: low, message: The default target is staging.}]}
    expect:
      calls: [{tool: file_read, args: {path: deploy.yaml}}]
      output_schema: {properties: {findings: {minItems: 1}}}
