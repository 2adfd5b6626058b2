package main

import (
	"context"
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// crowd creates all its objects at once through client-go, and each again for as long as it is told to wait.
type crowd struct {
	objects objects
	cluster client.Client
}

func (c crowd) sync(ctx context.Context) error {
	failures := make([]error, len(c.objects))
	var clients sync.WaitGroup
	for index, object := range c.objects {
		clients.Go(func() {
			for {
				failures[index] = c.cluster.Create(ctx, object.DeepCopy())
				if !apierrors.IsTooManyRequests(failures[index]) {
					return
				}
			}
		})
	}
	clients.Wait()
	return errors.Join(failures...)
}

func (crowd) diff(context.Context) ([]string, error) {
	return nil, errors.ErrUnsupported
}

func (crowd) health(context.Context) (map[string]string, error) {
	return nil, errors.ErrUnsupported
}
