apiVersion: v2
name: lifeboat
description: Makes any drainer start a pod's replacement before it evicts the pod, and gives lifeboat's functions their rights
# make dist sets both.
version: 0.0.0
appVersion: latest
kubeVersion: ">= 1.30.0-0"
