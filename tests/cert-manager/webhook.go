package main

import (
	"context"
	"crypto/tls"
	"net/netip"
	"os"
	"time"

	"github.com/cert-manager/cert-manager/internal/apis/config/shared"
	config "github.com/cert-manager/cert-manager/internal/apis/config/webhook"
	"github.com/cert-manager/cert-manager/internal/webhook"
	"github.com/cert-manager/cert-manager/pkg/webhook/admission"
	"golang.org/x/sync/errgroup"
	ctrl "sigs.k8s.io/controller-runtime"
	server "sigs.k8s.io/controller-runtime/pkg/webhook"
)

func runWebhook(ctx context.Context, address string) error {
	listen, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	// As under the chart, it keeps a CA of its own in the Secret that the injector reads.
	parts, err := webhook.NewCertManagerWebhookServer(ctrl.Log, config.WebhookConfiguration{
		KubeConfig: os.Getenv("KUBECONFIG"),
		TLSConfig: shared.TLSConfig{Dynamic: shared.DynamicServingConfig{
			SecretNamespace: release,
			SecretName:      release + "-webhook-ca",
			DNSNames:        []string{release + "-webhook." + release + ".svc"},
			LeafDuration:    7 * 24 * time.Hour,
		}},
	})
	if err != nil {
		return err
	}
	serving := server.NewServer(server.Options{
		Host:    listen.Addr().String(),
		Port:    int(listen.Port()),
		TLSOpts: []func(*tls.Config){func(it *tls.Config) { it.GetCertificate = parts.CertificateSource.GetCertificate }},
	})
	serving.Register("/mutate", admission.NewCustomMutationWebhook(parts.MutationWebhook))
	serving.Register("/validate", admission.NewCustomValidationWebhook(parts.ResourceScheme, parts.ValidationWebhook))

	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return parts.CertificateSource.Start(ctx) })
	running.Go(func() error {
		// The port stands for its readiness probe, which passes once it has a certificate.
		for !parts.CertificateSource.Healthy() && ctx.Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
		return serving.Start(ctx)
	})
	return running.Wait()
}
