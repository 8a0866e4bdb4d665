"""Each stage of the ISM against a slow obvious version, or another library's."""

import itertools
import math

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import ndimage
from scipy.cluster import hierarchy

from tiledet.ism.chamfer import ChamferMatcher
from tiledet.ism.codebook import Codebook, Votes, agglomerate, most_similar
from tiledet.ism.edges import Gradients, canny, truncated_distance
from tiledet.ism.images import Blur, halved, to_grey, windows
from tiledet.ism.patches import DESCRIPTORS, PatchSampler
from tiledet.ism.segmentation import Segmenter, paste
from tiledet.ism.verification import mdl_terms
from tiledet.ism.voting import HoughVoting
from tiledet.selection import select


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_blur_is_scipys():
    image = torch.rand(1, 20, 31)
    assert np.allclose(
        Blur(2.0)(image)[0], ndimage.gaussian_filter(image[0], 2, mode="nearest", radius=6), atol=1e-6
    )


def test_grey_is_opencvs():
    frame = torch.randint(256, (9, 7, 3), dtype=torch.uint8)
    assert np.allclose(to_grey(frame) * 255, cv2.cvtColor(frame.numpy(), cv2.COLOR_RGB2GRAY), atol=0.51)


def test_windows_are_opencvs_and_repeat_the_border():
    image, centres = torch.rand(20, 31), torch.tensor([[10.25, 7.0], [1.0, 19.5]])
    for ours, centre in zip(windows(image, centres, torch.ones(2), 6, 9), centres - 0.5, strict=True):
        assert np.allclose(ours, cv2.getRectSubPix(image.numpy(), (9, 6), centre.tolist()), atol=1e-5)


def test_halving_is_average_pooling():
    maps = torch.rand(3, 6, 8)
    assert torch.allclose(halved(maps), F.avg_pool2d(maps, 2))


@pytest.mark.parametrize("name", DESCRIPTORS)
def test_a_mirrored_patch_is_the_patch_of_the_mirrored_image(name):
    descriptor, image, centres = DESCRIPTORS[name](), torch.rand(40, 50), 10 + 20 * torch.rand(7, 2)
    opposite = torch.stack([50 - centres[:, 0], centres[:, 1]], 1)
    patches, flipped = descriptor(image, [centres] * 3), descriptor(image.flip(1), [opposite] * 3)
    assert torch.allclose(descriptor.mirrored(torch.cat(patches)), torch.cat(flipped), atol=1e-4)


@pytest.mark.parametrize("slope", [0.01, -0.01])
def test_a_ramp_fills_the_two_bins_beside_its_direction_whichever_way_it_rises(slope):
    y, x = torch.meshgrid(torch.arange(60.0), torch.arange(60.0), indexing="ij")
    ramp = slope * (x * math.cos(math.radians(40)) + y * math.sin(math.radians(40)))
    patches = torch.cat(DESCRIPTORS["gradients"]()(ramp, [torch.tensor([[30.0, 30.0]])] * 3))
    expected = 0.01 * torch.tensor([0, 2 / 3, 1 / 3, 0, 0, 0])
    assert torch.allclose(patches.view(3, 6, 25) ** 2, expected[:, None], atol=1e-5)


@pytest.mark.parametrize(("name", "radius", "length"), [("grey", 6, 625), ("gradients", 9, 150)])
def test_a_blob_twice_the_size_gives_the_same_patch_at_twice_the_radius(name, radius, length):
    def at_blob(zoom):
        y, x = (np.mgrid[: 64 * zoom, : 64 * zoom] + 0.5) / zoom
        grey = 0.2 + 0.6 * np.exp(-((x - 30.5) ** 2 / 12 + (y - 20.5) ** 2 / 24))
        points, patches = PatchSampler(0.004, name)(torch.from_numpy(grey).float())
        wanted = (points - zoom * torch.tensor([30.5, 20.5, radius])).norm(dim=1) < 1e-3
        return patches[wanted]

    small, large = at_blob(1), at_blob(2)
    assert small.shape == large.shape == (1, length)
    assert small.mean().abs() < 1e-6
    assert 0.99 < (small @ large.T).item() < 1.001


@pytest.mark.parametrize("keys", [1, 5, 33, 700])
def test_most_similar_is_topk(keys):
    queries, keys = -torch.rand(150, 8), torch.rand(keys, 8)  # All negative, so padding would win.
    values, indices = most_similar(queries, keys, 4)
    assert torch.allclose(values, (queries @ keys.T).topk(min(4, len(keys)))[0], atol=1e-6)
    assert torch.allclose(values, (queries @ keys.T).gather(1, indices), atol=1e-6)


@pytest.mark.parametrize("threshold", [-1, 0.3, 0.7, 0.9])
@pytest.mark.parametrize("copies", [1, 3])
def test_clusters_are_scipys_average_link(threshold, copies):
    vectors = F.normalize(torch.randn(120, 5)).repeat(copies, 1)
    ours = agglomerate(vectors, threshold).numpy()
    theirs = hierarchy.fcluster(hierarchy.linkage(vectors, "average", "cosine"), 1 - threshold, "distance")
    assert ((ours[:, None] == ours) == (theirs[:, None] == theirs)).all()


def test_votes_scale_with_their_patch():
    codebook = Codebook(matches=1, min_correlation=0.5, voters=10)
    codebook.basis, codebook.entries = torch.eye(3), torch.eye(3)[:2]
    codebook.priors, codebook.counts = torch.tensor([0.9, 0.5]), torch.tensor([1, 2])
    codebook.offsets = torch.tensor([[9.0, 9, 9], [1, 2, math.log(10)], [-1, 0, math.log(5)]])
    codebook.weights = torch.tensor([1, 0.75, 0.25])
    votes = codebook(torch.tensor([[0.0, 0, 1], [50, 60, 8]]), torch.eye(3)[[2, 1]])
    assert torch.allclose(votes.places, torch.tensor([[58, 76, math.log(80)], [42, 60, math.log(40)]]))
    assert votes.weights.tolist() == [0.375, 0.125]
    assert (votes.patches.tolist(), votes.occurrences.tolist()) == ([1, 1], [1, 2])


def test_mean_shift_finds_small_and_large_people_alike_and_sums_exactly_their_votes():
    people = torch.tensor([[60, 70, math.log(125)], [200, 150, math.log(300)]])
    near = [each + torch.randn(400, 3) * torch.tensor([0.02 * each[2].exp()] * 2 + [0.06]) for each in people]
    stray = torch.rand(5000, 3) * torch.tensor([300, 300, 1.25]) + torch.tensor([0, 0, math.log(100)])
    cast = torch.cat([*near, stray])
    votes = Votes(cast, torch.rand(len(cast)), torch.arange(len(cast)), torch.arange(len(cast)))
    places, scores, owners, support = HoughVoting(0.05, 0.15, 20)(votes, 300, 300)

    best = places[:2][places[:2, 0].argsort()]
    assert ((best - people).abs() < torch.tensor([2, 2, 0.03])).all()
    assert scores[0] < 1.15 * scores[1] and scores[1] > 5 * scores[2]
    for index, place in enumerate(places):
        inside = ((cast - place).abs() <= torch.tensor([0.05 * place[2].exp()] * 2 + [0.15])).all(1)
        assert sorted(support.patches[owners == index].tolist()) == inside.nonzero()[:, 0].tolist()
        assert scores[index] == pytest.approx(votes.weights[inside].sum().item(), rel=1e-4)


def test_segmentation_is_the_weighted_sum_of_masks_in_the_image():
    places = torch.tensor(
        [[30, 40, math.log(40)], [34, 36, math.log(40)]]
    )  # One canvas pixel to an image pixel.
    points, masks = (
        torch.tensor([[28.0, 30, 4], [32, 40, 8]]),
        torch.randint(256, (5, 8, 8), dtype=torch.uint8),
    )
    owners, patches = torch.tensor([0, 0, 0, 1, 1]), torch.tensor([0, 1, 1, 1, 0])
    votes = Votes(torch.zeros(5, 3), torch.rand(5), patches, torch.randperm(5))
    expected = np.zeros((2, 2, 80, 70))
    for owner, weight, patch, occurrence in zip(owners, *votes[1:], strict=True):
        x, y, radius = points[patch].int().tolist()
        mask = np.kron(masks[occurrence] / 255, np.ones((radius // 4,) * 2))
        expected[:, owner, y - radius : y + radius, x - radius : x + radius] += weight.item() * np.array(
            [mask, 1 - mask]
        )
    for canvases, image in zip(Segmenter()(places, owners, votes, points, masks), expected, strict=True):
        assert np.allclose(paste(canvases, places, 80, 70, 1.0), image, atol=1e-4)


def test_canny_is_opencvs():
    image = (Blur(2.0)(torch.rand(1, 90, 90)) * 1500 - 620).clamp(0, 255).round()
    ours = canny(*Gradients(sigma=0.01)(image), 4.9, 15.1)[0].numpy()
    theirs = cv2.Canny(image[0].byte().numpy(), 8 * 4.9, 8 * 15.1, L2gradient=True) > 0
    assert theirs.sum() > 500 and (ours != theirs).sum() < 0.01 * theirs.sum()


def test_distances_are_scipys():
    edges = torch.rand(30, 40) < 0.02
    assert np.allclose(truncated_distance(edges, 5), ndimage.distance_transform_edt(~edges).clip(max=5))


@pytest.mark.parametrize("planes", [1, 8])
def test_chamfer_recovers_shape_scale_and_shift_from_a_vague_segmentation(planes):
    def figure(stride, zoom=1.0, shift=(0, 0)):
        mask = np.zeros((140, 120), np.float32)
        outline = [
            (-6, -40),
            (6, -40),
            (12, -5),
            (stride + 8, 40),
            (stride, 40),
            (0, 5),
            (-stride, 40),
            (-stride - 8, 40),
            (-12, -5),
        ]
        cv2.fillPoly(mask, [np.rint(np.array(outline) * zoom + (60, 70) + shift).astype(np.int32)], 1)
        return torch.from_numpy(mask)

    place = torch.tensor([[60, 70, math.log(80)]])
    matcher = ChamferMatcher(0.45, 50.0, planes, 0.03)
    matcher.learn([figure(2), figure(16)], place.repeat(2, 1))
    assert len(matcher.silhouettes) == 2 * 7
    true = figure(16, zoom=1.133, shift=(4, -2))
    vague = Blur(3.0)(F.avg_pool2d(figure(9)[None, 18:122, 24:96], 2))
    silhouettes, distances = matcher(0.7 - 0.5 * true, place, vague)
    fitted = paste(silhouettes, place, 140, 120, 1.0)[0] > 0.5
    assert (fitted & (true > 0)).sum() / (fitted | (true > 0)).sum() > 0.85
    assert distances.item() < 10
    assert matcher(torch.full_like(true, 0.5), place, vague)[1].item() == pytest.approx(50)


def painted_savings(figure, masks, areas, error_cost, chosen):
    """Equation 4 with no algebra: each pixel goes to the strongest chosen hypothesis that claims it."""

    def saved(index, pixels):
        return ((pixels.sum() - error_cost * (1 - figure[index][pixels]).sum()) / areas[index]).item()

    free, total = torch.ones_like(masks[0]), 0.0
    for index in sorted(chosen, key=lambda index: -saved(index, masks[index])):
        total += saved(index, masks[index] & free)
        free = free & ~masks[index]
    return total


def test_the_quadratic_form_and_its_greedy_solution_against_brute_force():
    count, model_cost, ratios = 6, 0.25, []
    subsets = [
        [index for index in range(count) if bits[index]] for bits in itertools.product((0, 1), repeat=count)
    ]
    for _ in range(15):
        # Two claims on each pixel at most, where pairwise terms are exact.
        masks = (torch.rand(count, 1, 40) * torch.rand(count, 1, 1)).argsort(0).argsort(0) >= count - 2
        figure, areas = torch.rand(count, 1, 40), masks.sum((1, 2)) * (0.5 + torch.rand(count)) + 1
        savings, costs = mdl_terms(figure, masks, areas, 0.9)
        q = (-costs / 2).diagonal_scatter(savings - model_cost)
        totals = [
            painted_savings(figure, masks, areas, 0.9, each) - model_cost * len(each) for each in subsets
        ]
        assert [q[each][:, each].sum().item() for each in subsets] == pytest.approx(totals, abs=1e-5)

        gains = select(savings - model_cost, costs, count)
        assert gains.sum().item() == pytest.approx(
            totals[subsets.index(gains.nonzero()[:, 0].tolist())], abs=1e-5
        )
        # The detector leaves the model cost out, and applies it afterwards as a threshold.
        assert torch.equal(select(savings, costs, count) > model_cost, gains > 0)
        ratios.append(gains.sum().item() / max(totals))
    assert max(ratios) < 1.001 and np.median(ratios) > 0.99 and np.mean(ratios) > 0.9


def test_a_second_claim_on_a_person_is_dropped_and_a_half_hidden_neighbour_kept():
    masks = torch.zeros(3, 1, 30, dtype=torch.bool)
    masks[0, :, :20] = masks[1, :, 2:18] = masks[2, :, 10:] = True
    figure = torch.tensor([0.9, 0.85, 0.6])[:, None, None].expand(3, 1, 30)
    gains = select(*mdl_terms(figure, masks, torch.full((3,), 20.0), 1.0), 3)
    assert gains.tolist() == pytest.approx([0.9, 0, 0.3], abs=1e-6)
