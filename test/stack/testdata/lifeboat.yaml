version: 1
heartbeatTimeout: 2m
clusters:
  - name: blue
    groups:
      - name: workers
      - name: spot/*
  - name: green
    groups:
      - name: spot--*
