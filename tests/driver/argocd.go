package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/diff"
	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/health"
	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/sync"
	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/sync/common"
	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/utils/kube"
	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/utils/tracing"
	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const argoManager = "argocd-controller"

// argo is an Application with pruning on. Server-side apply brings the server-side diff with it.
type argo struct {
	request
	cluster      client.Client
	config       *rest.Config
	kubectl      kube.Kubectl
	isServerSide bool
}

func newArgo(asked request, cluster client.Client, config *rest.Config) engine {
	for _, object := range asked.Objects {
		kind := object.GroupVersionKind()
		id := fmt.Sprintf("%s:%s/%s:%s/%s", asked.Name, kind.Group, kind.Kind, asked.Namespace, object.GetName())
		metadata := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&metadata, "argocd.argoproj.io/tracking-id", id)
		object.SetAnnotations(metadata.Annotations)
	}
	kubectl := &kube.KubectlCmd{Log: logr.Discard(), Tracer: tracing.NopTracer{}}
	return argo{asked, cluster, config, kubectl, asked.Engine == "argocd-ssa"}
}

// IsNamespaced is true of every kind, since the driver puts every object in the request's namespace.
func (argo) IsNamespaced(schema.GroupKind) (bool, error) { return true, nil }

// pair matches manifests with live objects, which the controller takes from its cluster cache.
func (a argo) pair(ctx context.Context) (sync.ReconciliationResult, error) {
	live := map[kube.ResourceKey]*unstructured.Unstructured{}
	for _, object := range slices.Concat(a.Objects, a.Removed) {
		found := &unstructured.Unstructured{}
		found.SetGroupVersionKind(object.GroupVersionKind())
		if err := a.cluster.Get(ctx, client.ObjectKeyFromObject(object), found); err == nil {
			live[kube.GetResourceKey(found)] = found
		} else if !apierrors.IsNotFound(err) {
			return sync.ReconciliationResult{}, err
		}
	}
	return sync.Reconcile(a.Objects, live, a.Namespace, a), nil
}

// sync runs one operation to its end. Like the controller, it makes a new context for each step.
func (a argo) sync(ctx context.Context) error {
	phase, message, started := common.OperationRunning, "", metav1.Now()
	var results []common.ResourceSyncResult
	step := func(ctx context.Context) (bool, error) {
		pairs, err := a.pair(ctx)
		if err != nil {
			return false, err
		}
		operation, cleanup, err := sync.NewSyncContext("HEAD", pairs, a.config, a.config, a.kubectl, a.Namespace,
			sync.WithLogr(logr.Discard()),
			sync.WithInitialState(phase, message, results, started),
			sync.WithOperationSettings(false, true, a.Force, false),
			sync.WithManifestValidation(true),
			sync.WithPrunePropagationPolicy(new(metav1.DeletePropagationForeground)),
			sync.WithServerSideApply(a.isServerSide),
			sync.WithServerSideApplyManager(argoManager),
			sync.WithClientSideApplyMigration(true, common.DefaultClientSideApplyMigrationManager),
		)
		if err != nil {
			return false, err
		}
		defer cleanup()
		operation.Sync(ctx)
		phase, message, results = operation.GetState()
		return phase.Completed(), nil
	}
	if err := wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, step); err != nil {
		return fmt.Errorf("%s: %w", message, err)
	}
	if !phase.Successful() {
		return errors.New(message)
	}
	return nil
}

// Normalize stands in for ignoreDifferences, which is part of the controller and not of the engine.
func (a argo) Normalize(object *unstructured.Unstructured) error {
	for _, pointer := range a.Ignore {
		unstructured.RemoveNestedField(object.Object, strings.Split(pointer, "/")[1:]...)
	}
	return nil
}

func (a argo) diff(ctx context.Context) ([]string, error) {
	options := []diff.Option{diff.WithLogr(logr.Discard()), diff.WithNormalizer(a), diff.WithManager(argoManager)}
	if a.isServerSide {
		_, parser, err := a.kubectl.LoadOpenAPISchema(a.config)
		if err != nil {
			return nil, err
		}
		applier, cleanup, err := a.kubectl.ManageServerSideDiffDryRuns(a.config)
		if err != nil {
			return nil, err
		}
		defer cleanup()
		options = append(options, diff.WithServerSideDiff(true), diff.WithIgnoreMutationWebhook(true),
			diff.WithGVKParser(parser), diff.WithServerSideDryRunner(diff.NewK8sServerSideDryRunner(applier)))
	}
	pairs, err := a.pair(ctx)
	if err != nil {
		return nil, err
	}
	var drifted []string
	for index, object := range a.Objects {
		result, err := diff.Diff(ctx, object, pairs.Live[index], options...)
		if err != nil {
			return nil, err
		}
		if result.Modified || pairs.Live[index] == nil {
			drifted = append(drifted, reference(object))
		}
	}
	return drifted, nil
}

// health uses the engine's checks. The controller's Lua checks for custom kinds are not part of it.
func (a argo) health(ctx context.Context) (map[string]string, error) {
	pairs, err := a.pair(ctx)
	if err != nil {
		return nil, err
	}
	verdicts := map[string]string{}
	for index, object := range a.Objects {
		status := &health.HealthStatus{Status: health.HealthStatusMissing}
		if live := pairs.Live[index]; live != nil {
			if status, err = health.GetResourceHealth(live, nil); err != nil {
				return nil, err
			}
		}
		verdicts[reference(object)] = "no check"
		if status != nil {
			verdicts[reference(object)] = string(status.Status)
		}
	}
	return verdicts, nil
}
