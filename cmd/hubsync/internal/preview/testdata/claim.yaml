apiVersion: example.org/v1
kind: App
metadata: {name: shop, namespace: team-a}
spec: {image: "shop:1"}
