apiVersion: apps/v1
kind: Deployment
metadata:
  name: onbeat
  labels:
    app.kubernetes.io/name: onbeat
spec:
  replicas: 3
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: onbeat
  template:
    metadata:
      labels:
        app.kubernetes.io/name: onbeat
    spec:
      automountServiceAccountToken: false
      # They would add variables that begin with ONBEAT_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: onbeat
      containers:
        - name: onbeat
          image: onbeat
          env:
            - name: ONBEAT_CONFIG
              value: /etc/onbeat/onbeat.toml
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: ONBEAT_ADVERTISE_URL
              value: $(POD_IP):8080
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Not /readyz: a server outlasts an outage of its database, and a restart would not help.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          lifecycle:
            # Lets the Service drop this pod before its port closes.
            preStop:
              sleep: {seconds: 5}
          # No limit on the CPU, since a throttled server fires late.
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: settings, mountPath: /etc/onbeat, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/onbeat, readOnly: true}
      volumes:
        - name: settings
          configMap:
            name: onbeat
        - name: secrets
          secret:
            secretName: onbeat
            defaultMode: 288 # 0440
