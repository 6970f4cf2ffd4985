items:
- apiVersion: ""
  clusters:
  - name: m00
    ready: true
  - name: m01
    ready: false
    reason: MemberNotReady
  - name: m02
    ready: false
    reason: NotReady
  kind: ClusterTemplate
  name: baseline
  placedClusters: 3
  ready: false
  readyClusters: 1
  reason: MemberNotReady
- apiVersion: ""
  clusters:
  - name: m02
    ready: false
    reason: RemovalHeld
  - name: m00
    ready: true
  kind: WebApp
  name: shop
  namespace: team-a
  placedClusters: 1
  ready: true
  readyClusters: 1
  reason: RemovalHeld
members:
- mode: Push
  name: m00
  ready: true
- message: "connection \e[2Jrefused"
  mode: Push
  name: m01
  ready: false
  reason: Unreachable
- mode: Push
  name: m02
  ready: true
ready: 1
total: 2
