apiVersion: v2
name: hubsync
description: The hub, or a member's agent, of hubsync, which turns claims on a hub cluster into resources on member clusters
type: application
version: 0.0.0-dev
appVersion: dev
kubeVersion: ">=1.30.0-0"
annotations:
  artifacthub.io/license: Apache-2.0
