image:
  repository: registry.example.com/go-operator
fleetNamespaces: []
