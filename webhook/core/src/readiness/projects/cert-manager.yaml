# A Certificate stays ready during a renewal, even one that fails: the Secret still holds a valid one.
- apiVersion: cert-manager.io/v1
  kind: Certificate
  failed: >-
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'False')
    && status.?conditions.orValue([]).exists(c, c.type == 'Issuing' && c.status == 'False'
    && c.?reason.orValue('') in ['Failed', 'Denied', 'InvalidRequest']
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))
  current: &ready >-
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True'
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))

# An issuer that is not ready often only waits for its Secret.
- apiVersion: cert-manager.io/v1
  kinds: [Issuer, ClusterIssuer]
  current: *ready

- apiVersion: cert-manager.io/v1
  kind: CertificateRequest
  failed: >-
    status.?conditions.orValue([]).exists(c, c.type in ['Denied', 'InvalidRequest'] && c.status == 'True')
    || status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'False'
    && c.?reason.orValue('') in ['Failed', 'Denied'])
  current: *ready

- apiVersion: acme.cert-manager.io/v1
  kinds: [Order, Challenge]
  failed: status.state in ['invalid', 'expired', 'errored']
  current: status.state == 'valid'
  reason: "'state is ' + status.state + (has(status.reason) ? ': ' + status.reason : '')"
