- apiVersion: gateway.networking.k8s.io/v1
  kind: GatewayClass
  failed: &refused >-
    status.?conditions.orValue([]).exists(c, c.type == 'Accepted' && c.status == 'False'
    && !(c.?reason.orValue('') in ['Pending', 'Waiting', 'NotReconciled'])
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))
  current: >-
    status.?conditions.orValue([]).exists(c, c.type == 'Accepted' && c.status == 'True'
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))

# A listener that lacks its certificate mends when the Secret comes, so it only waits.
- apiVersion: gateway.networking.k8s.io/v1
  kinds: [Gateway, ListenerSet]
  failed: *refused
  current: &programmed >-
    status.?conditions.orValue([]).exists(c, c.type == 'Programmed' && c.status == 'True'
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))
    && !status.?conditions.orValue([]).exists(c, c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False'
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))
    && !status.?listeners.orValue([]).exists(p, p.?conditions.orValue([]).exists(c,
    (c.type in ['Accepted', 'Programmed', 'ResolvedRefs'] ? c.status != 'True'
    : c.type in ['Conflicted', 'PartiallyInvalid'] && c.status == 'True')
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0))))
  reason: &listener >-
    status.listeners.map(p, p.conditions.filter(c, (c.type in ['Accepted', 'Programmed', 'ResolvedRefs'] ? c.status != 'True'
    : c.type in ['Conflicted', 'PartiallyInvalid'] && c.status == 'True')
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))
    .map(c, 'listener ' + p.name + ': ' + c.type + ' is ' + c.status + ': ' + c.?reason.orValue('')))
    .filter(found, size(found) > 0)[0][0]

- apiVersion: gateway.networking.x-k8s.io/v1alpha1
  kind: XListenerSet
  failed: *refused
  current: *programmed
  reason: *listener

# Every parent in the spec must have accepted this generation. Entries of former parents linger, and are ignored.
# Sections are not matched: one controller answers for all of a Gateway, and `inProgress` sees any that it refuses.
- apiVersion: gateway.networking.k8s.io/v1
  kinds: [HTTPRoute, GRPCRoute, TCPRoute, TLSRoute, UDPRoute]
  inProgress: >-
    status.?parents.orValue([]).exists(p, p.?conditions.orValue([]).exists(c,
    (c.type in ['Accepted', 'Programmed', 'ResolvedRefs'] ? c.status != 'True'
    : c.type in ['Conflicted', 'PartiallyInvalid'] && c.status == 'True')
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0))))
  current: >-
    size(status.parents) > 0 && size(spec.?parentRefs.orValue([])) > 0
    && spec.parentRefs.all(r, status.parents.exists(p, p.parentRef.name == r.name
    && (!has(r.namespace) || p.parentRef.?namespace.orValue(metadata.?namespace.orValue(r.namespace)) == r.namespace)
    && p.?conditions.orValue([]).exists(c, c.type == 'Accepted' && c.status == 'True'
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))))
  reason: >-
    status.parents.map(p, p.conditions.filter(c, (c.type in ['Accepted', 'Programmed', 'ResolvedRefs'] ? c.status != 'True'
    : c.type in ['Conflicted', 'PartiallyInvalid'] && c.status == 'True')
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))
    .map(c, 'parent ' + p.parentRef.name + ': ' + c.type + ' is ' + c.status + ': ' + c.?reason.orValue('')))
    .filter(found, size(found) > 0)[?0][?0].orValue('not accepted by every parent yet')

- apiVersion: gateway.networking.k8s.io/v1
  kind: BackendTLSPolicy
  inProgress: >-
    status.?ancestors.orValue([]).exists(p, p.?conditions.orValue([]).exists(c,
    (c.type in ['Accepted', 'Programmed', 'ResolvedRefs'] ? c.status != 'True'
    : c.type in ['Conflicted', 'PartiallyInvalid'] && c.status == 'True')
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0))))
  current: >-
    size(status.ancestors) > 0 && status.ancestors.all(p,
    p.?conditions.orValue([]).exists(c, c.type == 'Accepted' && c.status == 'True'
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0))))
  reason: >-
    status.ancestors.map(p, p.conditions.filter(c, (c.type in ['Accepted', 'Programmed', 'ResolvedRefs'] ? c.status != 'True'
    : c.type in ['Conflicted', 'PartiallyInvalid'] && c.status == 'True')
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))
    .map(c, 'ancestor ' + p.ancestorRef.name + ': ' + c.type + ' is ' + c.status + ': ' + c.?reason.orValue('')))
    .filter(found, size(found) > 0)[?0][?0].orValue('not accepted by every ancestor yet')

- apiVersion: gateway.networking.k8s.io/v1
  kind: ReferenceGrant
  current: 'true'
