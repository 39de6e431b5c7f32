apiVersion: v1
kind: Service
metadata:
  name: onbeat
  labels:
    app.kubernetes.io/name: onbeat
spec:
  selector:
    app.kubernetes.io/name: onbeat
  ports:
    - name: http
      port: 8080
      targetPort: http
