# Stands in for the Go operator's chart: its names and selector, and CRDs that Helm installs once from crds/.
apiVersion: v2
name: celld-operator
version: 0.0.9
