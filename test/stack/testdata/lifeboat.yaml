version: 1
heartbeatTimeout: 2m
alarmTopic: arn:aws:sns:us-east-1:123456789012:pager
vpc:
  subnets: [subnet-0123456789abcdef0]
  securityGroups: [sg-0123456789abcdef0]
clusters:
  - name: blue
    waitForReady: true
    groups:
      - name: workers
      - name: spot/*
  - name: green
    replaceOnRebalance: true
    groups:
      - name: spot--*
  - name: kops.example.com
    kubeconfigSecret: lifeboat/kops
