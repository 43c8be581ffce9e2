apiVersion: v2
name: celld-operator
description: Runs fleets of celld, with policies as sandboxed WebAssembly components
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
