# Names, labels and the port are OpenShift's, because charts and NetworkPolicies name them.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-dns
  labels:
    openshift.io/run-level: "0"
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: dns, namespace: openshift-dns}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:dns
rules:
  - apiGroups: [""]
    resources: [endpoints, namespaces, pods, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:dns
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:dns"}
subjects:
  - {kind: ServiceAccount, name: dns, namespace: openshift-dns}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: dns-default, namespace: openshift-dns}
data:
  Corefile: |
    .:5353 {
        errors
        ready
        kubernetes cluster.local in-addr.arpa ip6.arpa {
            pods insecure
            fallthrough in-addr.arpa ip6.arpa
        }
        forward . /etc/resolv.conf
        cache 30
        reload
    }
---
apiVersion: v1
kind: Service
metadata: {name: dns-default, namespace: openshift-dns}
spec:
  clusterIP: DNS_ADDRESS
  selector:
    dns.operator.openshift.io/daemonset-dns: default
  ports:
    - {name: dns, port: 53, protocol: UDP, targetPort: dns}
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: dns-tcp}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: dns-default, namespace: openshift-dns}
spec:
  selector:
    matchLabels:
      dns.operator.openshift.io/daemonset-dns: default
  updateStrategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels:
        dns.operator.openshift.io/daemonset-dns: default
    spec:
      serviceAccountName: dns
      priorityClassName: system-node-critical
      nodeSelector:
        node.garboard.internal/kind: real
      tolerations:
        - {operator: Exists}
      dnsPolicy: Default
      hostAliases:
        - {ip: API_ADDRESS, hostnames: [API_HOST]}
      containers:
        - name: dns
          image: DNS_IMAGE
          imagePullPolicy: IfNotPresent
          args: [-conf, /etc/coredns/Corefile]
          # Straight to the API server, so that DNS need not wait for kube-proxy.
          env:
            - {name: KUBERNETES_SERVICE_HOST, value: API_HOST}
            - {name: KUBERNETES_SERVICE_PORT, value: "API_PORT"}
          ports:
            - {name: dns, containerPort: 5353, protocol: UDP}
            - {name: dns-tcp, containerPort: 5353, protocol: TCP}
          readinessProbe:
            httpGet: {path: /ready, port: 8181}
            periodSeconds: 1
          resources:
            requests: {cpu: 10m, memory: 40Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
      volumes:
        - name: config
          configMap: {name: dns-default}
