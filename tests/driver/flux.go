package main

import (
	"context"
	"sync"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/clusterreader"
	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/polling/engine"
	"github.com/fluxcd/pkg/runtime/statusreaders"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const fluxManager = "kustomize-controller"

// flux is a Kustomization with prune and wait on.
type flux struct {
	request
	manager *ssa.ResourceManager
}

func newFlux(asked request, cluster client.Client) (engine, error) {
	mapper := cluster.RESTMapper()
	poller := polling.NewStatusPoller(cluster, mapper, polling.Options{
		// kstatus alone passes a Job that has only started, so the controller adds this reader.
		CustomStatusReaders:  []kstatus.StatusReader{statusreaders.NewCustomJobStatusReader(mapper)},
		ClusterReaderFactory: kstatus.ClusterReaderFactoryFunc(clusterreader.NewDirectClusterReader),
	})
	manager := ssa.NewResourceManager(cluster, poller, ssa.Owner{Field: fluxManager, Group: "kustomize.toolkit.fluxcd.io"})
	manager.SetOwnerLabels(asked.Objects, asked.Name, asked.Namespace)
	manager.SetConcurrency(4)
	return flux{asked, manager}, normalize.UnstructuredList(asked.Objects)
}

// sync dry-runs and applies stage by stage, and prunes only if all of that succeeded.
func (f flux) sync(ctx context.Context) error {
	options := ssa.DefaultApplyOptions()
	options.Force = f.Force
	options.Cleanup = ssa.ApplyCleanupOptions{
		Annotations: []string{corev1.LastAppliedConfigAnnotation},
		FieldManagers: []ssa.FieldManager{
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply},
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: "before-first-apply", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: fluxManager, OperationType: metav1.ManagedFieldsOperationUpdate},
		},
	}
	if _, err := f.manager.ApplyAllStaged(ctx, f.Objects, options); err != nil {
		return err
	}
	_, err := f.manager.DeleteAll(ctx, f.Removed, ssa.DeleteOptions{
		PropagationPolicy: metav1.DeletePropagationBackground,
		Inclusions:        f.manager.GetOwnerLabels(f.Name, f.Namespace),
	})
	return err
}

func (f flux) diff(ctx context.Context) ([]string, error) {
	var drifted []string
	for _, object := range f.Objects {
		change, _, _, err := f.manager.Diff(ctx, object, ssa.DefaultDiffOptions())
		if err != nil {
			return nil, err
		}
		if change.Action != ssa.UnchangedAction {
			drifted = append(drifted, reference(object))
		}
	}
	return drifted, nil
}

// health waits for each object alone, so that one that is not ready cannot cover for another.
func (f flux) health(context.Context) (map[string]string, error) {
	verdicts := map[string]string{}
	var lock sync.Mutex
	var waits sync.WaitGroup
	for _, object := range f.Objects {
		waits.Go(func() {
			verdict := "Current"
			options := ssa.WaitOptions{Interval: 250 * time.Millisecond, Timeout: 2 * time.Second, FailFast: true}
			if err := f.manager.Wait(objects{object}, options); err != nil {
				verdict = err.Error()
			}
			lock.Lock()
			defer lock.Unlock()
			verdicts[reference(object)] = verdict
		})
	}
	waits.Wait()
	return verdicts, nil
}
