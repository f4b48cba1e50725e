# One sensor on each node. Alerts go to its standard output, for the cluster's log collector.
# Build the image from the Containerfile, and put its name in your registry into `image`.
apiVersion: v1
kind: Namespace
metadata:
  name: strayflow
  labels:
    # The stricter levels forbid the host's network and process ids.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: strayflow
  namespace: strayflow
data:
  strayflow.yml: |
    output: ["-"]
    #define:
    #  model_servers: [10.96.0.20:11434]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: strayflow
  namespace: strayflow
  labels:
    app.kubernetes.io/name: strayflow
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: strayflow
  template:
    metadata:
      labels:
        app.kubernetes.io/name: strayflow
    spec:
      hostNetwork: true
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: sensor
          image: strayflow
          # Change this together with `image`: a bare name would be looked for on Docker Hub.
          imagePullPolicy: Never
          args: [run, --user=nobody, --config=/etc/strayflow/strayflow.yml]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsUser: 0 # it opens the capture, and then becomes --user by itself
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # CHOWN is for the state folder, which the kubelet makes as root.
              add: [NET_RAW, BPF, PERFMON, NET_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SETUID, SETGID,
                    CHOWN, SYS_ADMIN] # the last is for reading agents' TLS
            seccompProfile: {type: RuntimeDefault}
            # The runtime's profile forbids reading /proc of processes outside the container.
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: config, mountPath: /etc/strayflow, readOnly: true}
            - {name: state, mountPath: /var/lib/strayflow}
            - {name: cgroup, mountPath: /host/cgroup, readOnly: true}
            # So that the rules of "enforce: block" outlast a crash.
            - {name: bpf, mountPath: /sys/fs/bpf}
            - {name: passwd, mountPath: /etc/passwd, readOnly: true}
      volumes:
        - name: config
          configMap: {name: strayflow}
        - name: state
          hostPath: {path: /var/lib/strayflow-daemonset, type: DirectoryOrCreate}
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: bpf
          hostPath: {path: /sys/fs/bpf, type: Directory}
        - name: passwd
          hostPath: {path: /etc/passwd, type: File}
