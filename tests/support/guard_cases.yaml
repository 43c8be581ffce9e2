# POD is the pointer to the Pod spec, and CELLD/ the one to its container.
- {name: wrong-type, rule: well-formed, field: spec.tolerations, does: {set: [[StatefulSet, POD/tolerations, all]]}}
- {name: finalizer, rule: well-formed, field: service.metadata.finalizers, does: {set: [[Service, /metadata/finalizers, [example.com/x]]]}}
- {name: secret, rule: kind, field: "objects[5].kind", does: {add: [{apiVersion: v1, kind: Secret, metadata: {name: $FLEET}}]}}
- {name: other-namespace, rule: namespace, field: service.metadata.namespace, does: {set: [[Service, /metadata/namespace, default]]}}
- {name: other-name, rule: name, field: metadata.name, does: {set: [[Service, /metadata/name, kubernetes]]}}
- {name: twice, rule: name, field: at service, does: {add: [{apiVersion: v1, kind: Service, metadata: {name: $FLEET}, spec: {}}]}}
- {name: unlabelled, rule: owner-label, field: "networkPolicy.metadata.labels[celld.eric.dev/fleet-uid]", does: {set: [[NetworkPolicy, /metadata/labels, null]]}}
- name: foreign-pods
  rule: owner-label
  field: template.metadata.labels[celld.eric.dev/fleet-uid]
  does: {set: [[StatefulSet, /spec/template/metadata/labels/celld.eric.dev~1fleet-uid, other]]}
- {name: wide-policy, rule: selector, field: networkPolicy.spec.podSelector, does: {set: [[NetworkPolicy, /spec/podSelector, {}]]}}
- {name: wide-budget, rule: selector, field: disruptionBudget.spec.selector, does: {set: [[PodDisruptionBudget, /spec/selector, {}]]}}
- {name: wide-service, rule: selector, field: service.spec.selector, does: {set: [[Service, /spec/selector, {app: other}]]}}
- {name: narrow-workload, rule: selector, field: workload.spec.selector, does: {set: [[StatefulSet, /spec/selector/matchLabels/tier, a]]}}
- {name: no-workload, rule: required, field: at workload, does: {drop: [StatefulSet]}}
- {name: no-service, rule: required, field: at service, does: {drop: [Service]}}
- {name: no-peers, rule: required, field: at peerService, does: {drop: [Service/$FLEET-peers]}}
- {name: no-policy, rule: required, field: at networkPolicy, does: {drop: [NetworkPolicy]}}
- {name: other-workload, rule: workload-shape, field: workload.kind, does: {set: [[StatefulSet, /kind, Deployment]]}}
- {name: no-claims, rule: workload-shape, field: volumeClaimTemplates, does: {set: [[StatefulSet, /spec/volumeClaimTemplates, null]]}}
- {name: other-claims, rule: workload-shape, field: volumeClaimTemplates, does: {set: [[StatefulSet, /spec/volumeClaimTemplates/0/metadata/name, fresh]]}}
- {name: ordinals, rule: workload-shape, field: spec.ordinals, does: {set: [[StatefulSet, /spec/ordinals/start, 7]]}}
- {name: service-name, rule: workload-shape, field: spec.serviceName, does: {set: [[StatefulSet, /spec/serviceName, other]]}}
- {name: in-order, rule: workload-shape, field: podManagementPolicy, does: {set: [[StatefulSet, /spec/podManagementPolicy, OrderedReady]]}}
- {name: all-at-once, rule: workload-shape, field: updateStrategy, does: {set: [[StatefulSet, /spec/updateStrategy/rollingUpdate/maxUnavailable, 3]]}}
- {name: recreate, rule: workload-shape, field: spec.strategy, deployment: true, does: {set: [[Deployment, /spec/strategy, {type: Recreate}]]}}
- {name: public-peers, rule: peer-port, field: peerService.spec.type, does: {set: [[Service/$FLEET-peers, /spec/type, LoadBalancer]]}}
- {name: external-peers, rule: peer-port, field: externalIPs, does: {set: [[Service/$FLEET-peers, /spec/externalIPs, [127.0.0.9]]]}}
- {name: by-number, rule: peer-port, field: "ports[0].targetPort", does: {set: [[Service, /spec/ports/0/targetPort, 8081]]}}
- {name: by-name, rule: peer-port, field: "ports[0].targetPort", does: {set: [[StatefulSet, CELLD/ports/1/name, web], [Service, /spec/ports/0/targetPort, web]]}}
- {name: by-default, rule: peer-port, field: "ports[1].targetPort", does: {set: [[Service, /spec/ports/-, {name: extra, port: 8081}]]}}
- {name: host-port, rule: peer-port, field: hostPort, does: {set: [[StatefulSet, CELLD/ports/1/hostPort, 9000]]}}
- {name: host-network, rule: peer-port, field: hostNetwork, does: {set: [[StatefulSet, POD/hostNetwork, true]]}}
- name: route-to-peers
  rule: peer-port
  field: ingress.spec
  does:
    add:
      - apiVersion: networking.k8s.io/v1
        kind: Ingress
        metadata: {name: $FLEET-routing, labels: {celld.eric.dev/fleet-uid: $UID}}
        spec: {defaultBackend: {service: {name: $FLEET-peers, port: {number: 8081}}}}
- {name: stopped-count, rule: workload-shape, field: "annotations[celld.eric.dev/stopped-replicas]", does: {set: [[StatefulSet, /metadata/annotations, {celld.eric.dev/stopped-replicas: "1"}]]}}
- {name: hook, rule: allow-list, field: "containers[celld].lifecycle", does: {set: [[StatefulSet, CELLD/lifecycle/postStart/exec/command, [rm, -rf, /work]]]}}
- {name: sidecar, rule: allow-list, field: "containers[helper]", does: {set: [[StatefulSet, POD/containers/-, {name: helper, image: helper}]]}}
- {name: image, rule: allow-list, field: "containers[celld].image", does: {set: [[StatefulSet, CELLD/image, other]]}}
- {name: other-store, rule: allow-list, field: "env[S3_ENDPOINT]", does: {set: [[StatefulSet, CELLD/env/-, {name: S3_ENDPOINT, value: elsewhere}]]}}
- {name: other-bucket, rule: allow-list, field: "env[CELLD_BUCKET].value", does: {set: [[StatefulSet, CELLD/env/3/value, "s3://other"]]}}
- {name: shadowed-bucket, rule: allow-list, field: "containers[celld].env", does: {set: [[StatefulSet, CELLD/env/-, {name: CELLD_BUCKET, value: "s3://other"}]]}}
- {name: no-probe, rule: allow-list, field: readinessProbe, does: {set: [[StatefulSet, CELLD/readinessProbe, null]]}}
- {name: off-the-disk, rule: allow-list, field: "volumeMounts[data].mountPath", does: {set: [[StatefulSet, CELLD/volumeMounts/0/mountPath, /other]]}}
- {name: system-priority, rule: allow-list, field: priorityClassName, does: {priorityClass: system-node-critical}}
- {name: injection, rule: allow-list, field: "labels[sidecar.istio.io/inject]", does: {set: [[StatefulSet, /spec/template/metadata/labels/sidecar.istio.io~1inject, "true"]]}}
- {name: any-namespace, rule: allow-list, field: "from[0].namespaceSelector", does: {set: [[NetworkPolicy, /spec/ingress/0/from/0/namespaceSelector, {}]]}}
- {name: no-budget, rule: allow-list, field: at disruptionBudget, does: {drop: [PodDisruptionBudget]}}
- {name: moved-listener, rule: peer-port, field: "env[CELLD_INTERNAL_ADDR]", does: {set: [[StatefulSet, CELLD/env/7/value, "0.0.0.0:8080"]]}}
- {name: always-ready, rule: allow-list, field: "env[CELLD_READY_FLEET_GATE_MS]", does: {set: [[StatefulSet, CELLD/env/-, {name: CELLD_READY_FLEET_GATE_MS, value: "0"}]]}}
- {name: any-secret, rule: allow-list, field: "env[TOKEN]", does: {set: [[StatefulSet, CELLD/env/-, {name: TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}]]}}
- {name: one-host, rule: allow-list, field: nodeSelector, does: {set: [[StatefulSet, POD/nodeSelector/kubernetes.io~1hostname, one]]}}
- {name: misspelled, rule: known-fields, field: "tolerations[0].kee", does: {set: [[StatefulSet, POD/tolerations/-, {kee: spot, operator: Exists}]]}}
- {name: no-quantity, rule: allow-list, field: limits.memory, does: {set: [[StatefulSet, CELLD/resources/limits/memory, banana]]}}
- {name: any-taint, rule: allow-list, field: tolerations, does: {set: [[StatefulSet, POD/tolerations/-, {operator: Exists}]]}}
- {name: dead-node, rule: allow-list, field: tolerations, does: {set: [[StatefulSet, POD/tolerations/-, {key: node.kubernetes.io/unreachable, operator: Exists}]]}}
- {name: late-flush, rule: allow-list, field: "env[CELLD_LOG_FLUSH_MS]", does: {set: [[StatefulSet, CELLD/env/-, {name: CELLD_LOG_FLUSH_MS, value: "3600000"}]]}}
- {name: expansion, rule: allow-list, field: "env[SERVICE]", does: {set: [[StatefulSet, CELLD/env/-, {name: SERVICE, value: $(CELLD_APP_TOKEN)}]]}}
- {name: zone-id, rule: allow-list, field: nodeSelector, does: {set: [[StatefulSet, POD/nodeSelector/topology.k8s.aws~1zone-id, use1-az1]]}}
- {name: disk-zone, rule: allow-list, field: nodeSelector, does: {set: [[StatefulSet, POD/nodeSelector/topology.ebs.csi.aws.com~1zone, us-east-1a]]}}
- {name: argo-label, rule: allow-list, field: "labels[app.kubernetes.io/instance]", does: {set: [[NetworkPolicy, /metadata/labels/app.kubernetes.io~1instance, shop]]}}
- {name: flux-label, rule: allow-list, field: "labels[kustomize.toolkit.fluxcd.io/name]", does: {set: [[StatefulSet, /metadata/labels/kustomize.toolkit.fluxcd.io~1name, apps]]}}
- name: backup-hook
  rule: allow-list
  field: annotations[pre.hook.backup.velero.io/command]
  does: {set: [[StatefulSet, /spec/template/metadata/annotations/pre.hook.backup.velero.io~1command, '["rm", "-rf", "/work"]']]}
