package main

import (
	"context"
	"errors"
	"net/url"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
			failures[index] = c.create(ctx, object)
		})
	}
	clients.Wait()
	return errors.Join(failures...)
}

func (c crowd) create(ctx context.Context, object *unstructured.Unstructured) error {
	for {
		err := c.cluster.Create(ctx, object.DeepCopy())
		// So many handshakes at once can time out.
		var broken *url.Error
		if ctx.Err() != nil || !apierrors.IsTooManyRequests(err) && !errors.As(err, &broken) {
			return client.IgnoreAlreadyExists(err)
		}
	}
}

func (crowd) diff(context.Context) ([]string, error) {
	return nil, errors.ErrUnsupported
}

func (crowd) health(context.Context) (map[string]string, error) {
	return nil, errors.ErrUnsupported
}
