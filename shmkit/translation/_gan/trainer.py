"""One adversarial training step, for every architecture."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import torch
from skorch.utils import TeeGenerator
from torch import Tensor, nn

from ..._torch import Trainer
from . import losses
from .batches import Batch
from .schedules import LossWeights


@dataclass(frozen=True)
class Recipe:
    """How a step is made."""

    n_groups: int
    n_judged: int  # windows of a batch that are cycled, reconstructed and shown to the critic
    on_views: bool  # whether windows are views of closed-form translations, or plain signals
    betas: tuple[float, float]


class Adversaries(nn.Module):
    """``kept`` is the generator that is validated and kept: a running average of it, or itself."""

    def __init__(
        self, generator: nn.Module, discriminator: nn.Module, weights: LossWeights, averaged: bool
    ) -> None:
        super().__init__()
        self.generator, self.discriminator, self.weights = generator, discriminator, weights
        self.kept = deepcopy(generator).requires_grad_(False) if averaged else generator

    @torch.no_grad()
    def update_average(self) -> None:
        if self.kept is not self.generator:
            torch._foreach_lerp_([*self.kept.parameters()], [*self.generator.parameters()], 0.04)


class AdversarialTrainer(Trainer):
    """Trains ``Adversaries``. ``optimizer_`` is the generator's."""

    recipe: Recipe

    def __init__(self, module: Adversaries, recipe: Recipe, **settings: Any) -> None:
        super().__init__(module, **settings)
        self.recipe = recipe

    def initialize_optimizer(self, *_: Any) -> Self:
        def adam(network: nn.Module) -> torch.optim.Optimizer:
            return torch.optim.Adam(network.parameters(), self.lr, self.recipe.betas, fused=True)

        self.optimizer_ = adam(self.module_.generator)
        self.discriminator_optimizer_ = adam(self.module_.discriminator)
        return self

    def train_step(self, batch: Batch, **_: Any) -> dict[str, Any]:
        self.module_.train()
        weights = self.module_.weights.current()
        fake = self.module_.generator(batch.x, batch.source, batch.target, batch.lens)
        judged = batch.head(self.recipe.n_judged)

        critic = self._discriminator_terms(judged, fake[: self.recipe.n_judged].detach())
        self._descend(self.discriminator_optimizer_, critic, weights, batch)  # Eq. 10
        terms = self._generator_terms(batch, fake)
        total = self._descend(self.optimizer_, terms, weights, batch)  # Eq. 9
        self.module_.weights.update(terms)
        self.module_.update_average()

        # In the order of computing, so that the first to fail is the one that is named.
        record = {f"loss_{name}" + "_d" * (name != "gp"): loss for name, loss in critic.items()}
        record |= {f"loss_{name}": loss for name, loss in terms.items()}
        record |= {f"lambda_{name}": weight for name, weight in weights.items()}
        return {"loss": total, "y_pred": fake, "terms": record}

    def _discriminator_terms(self, batch: Batch, fake: Tensor) -> dict[str, Tensor]:
        critic, n_real = self.module_.discriminator, len(fake)
        realness, states = critic(torch.cat([batch.real, fake]), batch.target.repeat(2))
        return self._in_use(
            adv=lambda: losses.discriminator_adversarial_loss(*realness.split(n_real)),
            cls=lambda: losses.classification_loss(states[:n_real], batch.target),
            gp=lambda: losses.gradient_penalty(
                lambda x: critic(x, batch.target)[0], batch.real, fake
            ),
        )

    def _generator_terms(self, batch: Batch, fake: Tensor) -> dict[str, Tensor]:
        generator, n_groups = self.module_.generator, self.recipe.n_groups
        few, few_fakes = batch.head(self.recipe.n_judged), fake[: self.recipe.n_judged]
        realness, states = self.module_.discriminator(few_fakes, few.target)
        # The way back and the translation to the own state go through the network together.
        cycled, same = generator(
            torch.cat([few_fakes, few.x]),
            torch.cat([few.target, few.source]),
            few.source.repeat(2),
            few.lens.repeat(2),
        ).chunk(2)
        sensors = slice(fake.shape[1] // 2 if self.recipe.on_views else 0, None)
        return self._in_use(
            adv=lambda: losses.generator_adversarial_loss(realness),
            cls=lambda: losses.classification_loss(states, few.target),
            cycle=lambda: losses.reconstruction_loss(few.x, cycled),
            rec=lambda: losses.reconstruction_loss(few.x, same),
            id=lambda: losses.reconstruction_loss(few.x[::n_groups], same[::n_groups]),
            freq=lambda: (
                losses.mean_spectrum_loss(batch.x, fake, n_groups)
                if self.recipe.on_views
                else losses.frequency_loss(batch.real, fake)
            ),
            svd=lambda: losses.svd_loss(few.x, cycled),
            div=lambda: losses.diversity_loss(batch.real, fake, n_groups),
            shape=lambda: losses.shape_loss(batch.real[:, sensors], fake[:, sensors], n_groups),
        )

    def _in_use(self, **terms: Callable[[], Tensor]) -> dict[str, Tensor]:
        return {name: term() for name, term in terms.items() if name in self.module_.weights}

    def _descend(
        self,
        optimizer: torch.optim.Optimizer,
        terms: Mapping[str, Tensor],
        weights: Mapping[str, Tensor],
        batch: Batch,
    ) -> Tensor:
        total = sum((weights[name] * loss for name, loss in terms.items()), batch.x.new_zeros(()))
        if terms:
            optimizer.zero_grad()
            total.backward(inputs=optimizer.param_groups[0]["params"])
            parameters = TeeGenerator(self.get_all_learnable_params())
            self.notify("on_grad_computed", named_parameters=parameters, batch=batch, training=True)
            optimizer.step()
        return total
