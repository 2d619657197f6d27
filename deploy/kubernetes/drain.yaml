# Timers and retries run when something calls the drain route.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: onceward-drain
spec:
  schedule: "* * * * *"
  # Drains may overlap, and forbidding that would leave gaps.
  concurrencyPolicy: Allow
  startingDeadlineSeconds: 60
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      activeDeadlineSeconds: 150
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          containers:
            - name: drain
              image: curlimages/curl:8.11.1
              env:
                - {name: URL, value: "http://onceward/v1/drain"}
                - {name: ADMIN_KEY, valueFrom: {secretKeyRef: {name: onceward, key: admin_key}}}
              # A schedule goes no finer than a minute, so each job ticks twelve times.
              # During a rotation the secret holds two keys, and every pod knows the first.
              command:
                - sh
                - -c
                - |
                  failed=0
                  for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do
                    echo "Authorization: Bearer ${ADMIN_KEY%%,*}" |
                      curl -fsS -m 5 -o /dev/null -X POST -H @- -H 'Prefer: respond-async' "$URL" || failed=1
                    sleep 5
                  done
                  exit "$failed"
              securityContext:
                runAsNonRoot: true
                runAsUser: 65534
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
