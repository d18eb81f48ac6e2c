# Fusions from other models, and awkward layouts. They show where the tuning for the suite does not carry over.
import torch
from nvfuser import FusionDefinition, DataType

BF16, F32, I64, BOOL = torch.bfloat16, torch.float32, torch.int64, torch.bool
TYPES = {BF16: DataType.BFloat16, F32: DataType.Float, torch.float64: DataType.Double, I64: DataType.Int, BOOL: DataType.Bool}

def data(*shape, dtype=BF16):
    return torch.testing.make_tensor(shape, dtype=dtype, device='cuda')

def indices(*shape, below):
    return torch.randint(0, below, shape, dtype=I64, device='cuda')

def run(name, fusion, *inputs):
    """Floats of 16 bits are widened on the way in, and results are narrowed unless they are in a list of their own."""
    def define(fd):
        tensors = [fd.define_tensor(shape=list(x.shape), contiguity=False, dtype=TYPES[x.dtype]) for x in inputs]
        results = fusion(fd.ops, *[fd.ops.cast(t, dtype=DataType.Float) if x.dtype == BF16 else t for t, x in zip(tensors, inputs)])
        for result in results if isinstance(results, tuple) else (results,):
            fd.add_output(result[0] if isinstance(result, list) else fd.ops.cast(result, dtype=TYPES[inputs[0].dtype]))
    define.__code__ = define.__code__.replace(co_name=name)
    with FusionDefinition() as fd:
        define(fd)
    fd.execute(list(inputs))

def spread(o, x, shape, dims):
    return o.broadcast_in_dim(x, shape=list(shape), broadcast_dims=list(dims))

def softmax(o, x, dim):
    e = o.exp(o.sub(x, o.max(x, dims=[dim], keepdim=True)))
    return o.div(e, o.sum(e, dims=[dim], keepdim=True))

def normalise(o, x, dims):
    variance, mean = o.var_mean(x, dims=dims, correction=0, keepdim=True)
    return o.mul(o.sub(x, mean), o.rsqrt(o.add(variance, 1e-5)))

def rms(o, x, dim, size):
    return o.mul(x, o.rsqrt(o.add(o.div(o.sum(o.mul(x, x), dims=[dim], keepdim=True), float(size)), 1e-6)))

def norm_backward(o, grad, x, dims, count):
    along = o.sum(o.mul(grad, x), dims=dims, keepdim=True)
    total = o.sum(grad, dims=dims, keepdim=True)
    return o.sub(grad, o.div(o.add(total, o.mul(x, along)), float(count))), [along], [total]

def gelu(o, x):
    inner = o.mul(o.add(x, o.mul(o.mul(o.mul(x, x), x), 0.044715)), 0.79788456)
    return o.mul(o.mul(x, 0.5), o.add(o.tanh(inner), 1.0))

def residual_rms_norm(o, x, residual, weight):
    total = o.add(x, residual)
    return o.mul(rms(o, total, 1, 5120), weight), total

def quantise_rows(o, x):
    scale = o.div(o.max(o.abs(x), dims=[-1], keepdim=True), 448.0)
    return [o.cast(o.div(x, scale), dtype=DataType.Float8_e4m3fn)], [scale]

def quantise_tiles(o, x):
    tiles = o.reshape(x, [64, 128, 56, 128])
    scale = o.div(o.max(o.abs(tiles), dims=[1, 3], keepdim=True), 448.0)
    return [o.cast(o.div(tiles, scale), dtype=DataType.Float8_e4m3fn)], [scale]

def causal_softmax(o, x):
    place = o.iota(1024, dtype=DataType.Int)
    seen = o.ge(spread(o, place, [1024, 1024], [0]), spread(o, place, [1024, 1024], [1]))
    return softmax(o, o.where(seen, o.mul(x, 0.125), -1e9), 2)

def interleaved_rope(o, x, cos, sin):
    pairs = o.reshape(x, [4096, 64, 64, 2])
    even, odd = (o.slice(pairs, [0, 0, 0, i], [4096, 64, 64, i + 1]) for i in (0, 1))
    return o.cat([o.sub(o.mul(even, cos), o.mul(odd, sin)), o.add(o.mul(odd, cos), o.mul(even, sin))], dim=3)

def packed_geglu(o, x):
    return o.mul(gelu(o, o.slice(x, [0, 0], [4096, 11008])), o.slice(x, [0, 11008], [4096, 22016]))

def swiglu_backward(o, grad, gate, up):
    s = o.sigmoid(gate)
    return o.mul(o.mul(grad, up), o.mul(s, o.add(o.mul(gate, o.sub(1.0, s)), 1.0))), o.mul(grad, o.mul(gate, s))

def lstm_cell(o, gates, cell):
    i, f, g, out = (o.slice(gates, [0, 1024 * n], [8192, 1024 * (n + 1)]) for n in range(4))
    state = o.add(o.mul(o.sigmoid(f), cell), o.mul(o.sigmoid(i), o.tanh(g)))
    return state, o.mul(o.sigmoid(out), o.tanh(state))

def stencil(o, x):
    padded = o.pad(x, [1, 1, 1, 1], 0.0)
    a, b, c, d = (o.slice(padded, [i, j], [i + 4096, j + 4096]) for i, j in [(0, 1), (2, 1), (1, 0), (1, 2)])
    return o.sub(o.add(o.add(a, b), o.add(c, d)), o.mul(x, 4.0))

def cosine(o, a, b):
    ab, aa, bb = (o.sum(o.mul(x, y), dims=[1]) for x, y in [(a, b), (a, a), (b, b)])
    return o.mul(ab, o.rsqrt(o.mul(aa, bb)))

def distances(o, a, b):
    difference = o.sub(spread(o, a, [4096, 4096, 3], [0, 2]), spread(o, b, [4096, 4096, 3], [1, 2]))
    return o.sqrt(o.sum(o.mul(difference, difference), dims=[2]))

def loss_backward(o, x, labels):
    hit = o.eq(spread(o, o.iota(32000, dtype=DataType.Int), [2048, 32000], [1]), spread(o, labels, [2048, 32000], [0]))
    return o.sub(softmax(o, x, 1), o.cast(hit, dtype=DataType.Float))

# Normalisations over the last axis.
run('residual_rms_norm', residual_rms_norm, data(4096, 5120), data(4096, 5120), data(5120))
run('head_rms_norm', lambda o, x, w: o.mul(rms(o, x, 2, 128), w), data(8192, 32, 128), data(128))
run('adaptive_layer_norm', lambda o, x, scale, shift: o.add(o.mul(normalise(o, x, [2]), o.add(scale, 1.0)), shift), data(32, 1024, 1152), data(32, 1, 1152), data(32, 1, 1152))
run('quantise_rows', quantise_rows, data(8192, 7168))
run('quantise_groups', quantise_rows, data(8192, 56, 128))
run('causal_softmax', causal_softmax, data(32, 1024, 1024))
run('window_softmax', lambda o, x, bias: softmax(o, o.add(x, bias), 3), data(2048, 6, 49, 49), data(6, 49, 49))
run('sampling_softmax', lambda o, x: softmax(o, x, 1), data(8, 152064, dtype=F32))
run('loss_backward', loss_backward, data(2048, 32000), indices(2048, below=32000))
run('double_layer_norm', lambda o, x: normalise(o, x, [1]), data(16384, 1000, dtype=torch.float64))
# Normalisations over other axes.
run('class_softmax', lambda o, x: softmax(o, x, 1), data(16, 21, 256, 256, dtype=F32))
run('middle_softmax', lambda o, x: softmax(o, x, 1), data(32, 1024, 1024))
run('first_axis_softmax', lambda o, x: softmax(o, x, 0), data(8192, 4096))
run('channel_layer_norm', lambda o, x, w: o.mul(normalise(o, x, [1]), w), data(64, 192, 56, 56), data(192, 1, 1))
run('batch_norm_56', lambda o, x, w: o.relu(o.mul(normalise(o, x, [0, 2, 3]), w)), data(64, 256, 56, 56), data(256, 1, 1))
run('batch_norm_7', lambda o, x, w: o.relu(o.mul(normalise(o, x, [0, 2, 3]), w)), data(256, 2048, 7, 7), data(2048, 1, 1))
run('batch_norm_backward', lambda o, grad, x: norm_backward(o, grad, x, [0, 2, 3], 64 * 28 * 28), data(64, 512, 28, 28), data(64, 512, 28, 28))
run('batch_norm_backward_nhwc', lambda o, grad, x: norm_backward(o, grad, x, [0, 1, 2], 64 * 28 * 28), data(64, 28, 28, 512), data(64, 28, 28, 512))
run('group_norm_nhwc', lambda o, x: o.silu(normalise(o, x, [1, 3])), data(16, 4096, 32, 10))
run('instance_norm_nhwc', lambda o, x: normalise(o, x, [1, 2]), data(8, 256, 256, 64))
run('quantise_tiles', quantise_tiles, data(8192, 7168))
run('quantise_tensor', lambda o, x: [o.cast(o.div(x, o.div(o.max(o.abs(x)), 448.0)), dtype=DataType.Float8_e4m3fn)], data(8192, 8192))
# Reductions.
run('global_pool', lambda o, x: o.sum(x, dims=[2, 3]), data(512, 2048, 7, 7))
run('max_pool', lambda o, x: o.max(o.reshape(x, [64, 64, 56, 2, 56, 2]), dims=[3, 5]), data(64, 64, 112, 112))
run('average_pool_nhwc', lambda o, x: o.sum(o.reshape(x, [64, 56, 2, 56, 2, 64]), dims=[2, 4]), data(64, 112, 112, 64))
run('mix_experts', lambda o, x, w: o.sum(o.mul(x, w), dims=[1]), data(2048, 8, 4096), data(2048, 8, 1))
run('channel_sums', lambda o, x: o.sum(x, dims=[0, 2, 3]), data(128, 3, 224, 224, dtype=F32))
run('tall_sums', lambda o, x: o.sum(x, dims=[0]), data(8388608, 3, dtype=F32))
run('masked_pool', lambda o, x, mask: o.sum(o.where(mask, x, 0.0), dims=[1]), data(128, 512, 768), data(128, 512, 1, dtype=BOOL))
run('margins', lambda o, x: (o.sum(x, dims=[0]), o.sum(x, dims=[1]), o.sum(x)), data(8192, 8192))
run('cosine', cosine, data(65536, 384), data(65536, 384))
run('distances', distances, data(4096, 3, dtype=F32), data(4096, 3, dtype=F32))
run('crossed_dot', lambda o, a, b: o.sum(o.mul(a, b), dims=[1]), data(4096, 8192), data(8192, 4096).permute(1, 0))
# Elementwise, with views.
run('packed_geglu', packed_geglu, data(4096, 22016))
run('swiglu_backward', swiglu_backward, data(2048, 14336), data(2048, 14336), data(2048, 14336))
run('interleaved_rope', interleaved_rope, data(4096, 64, 128), data(4096, 1, 64, 1), data(4096, 1, 64, 1))
run('lstm_cell', lstm_cell, data(8192, 4096), data(8192, 1024))
run('stencil', stencil, data(4096, 4096, dtype=F32))
run('odd_cat', lambda o, a, b, c: o.cat([a, o.relu(b), c], dim=1), data(65536, 13), data(65536, 351), data(65536, 128))
run('pad_image', lambda o, x: o.pad(x, [3, 3, 3, 3], 0.0), data(256, 3, 224, 224))
run('scale_channels', lambda o, x, w: o.mul(x, w), data(256, 2048, 7, 7), data(256, 2048, 1, 1))
run('upsample', lambda o, x: o.reshape(spread(o, x, [32, 128, 32, 2, 32, 2], [0, 1, 2, 4]), [32, 128, 64, 64]), data(32, 128, 32, 32, dtype=F32))
# Changes of layout.
run('image_to_nchw', lambda o, x: o.reshape(o.permute(x, [0, 3, 1, 2]), [-1]), data(256, 224, 224, 3))
run('image_to_nhwc', lambda o, x: o.reshape(o.permute(x, [0, 2, 3, 1]), [-1]), data(256, 3, 224, 224))
run('transpose_197', lambda o, x: o.reshape(o.permute(x, [0, 2, 1]), [-1]), data(256, 197, 768))
run('transpose_49', lambda o, x: o.reshape(o.permute(x, [0, 2, 1]), [-1]), data(512, 1024, 49))
run('odd_transpose', lambda o, x: o.reshape(o.permute(x, [1, 0]), [-1]), data(5001, 4999, dtype=F32))
run('pixel_shuffle', lambda o, x: o.reshape(o.permute(x, [0, 1, 4, 2, 5, 3]), [-1]), data(16, 64, 2, 2, 96, 96))
run('patches', lambda o, x: o.reshape(o.permute(x, [0, 2, 4, 1, 3, 5]), [-1]), data(256, 3, 16, 14, 16, 14))
run('norm_to_nchw', lambda o, x, w: o.reshape(o.permute(o.mul(normalise(o, x, [2]), w), [0, 2, 1]), [-1]), data(64, 3136, 192), data(192))
# Indexing, scans and sorts.
run('embedding_norm', lambda o, table, ids, place: normalise(o, o.add(o.embedding_fwd(ids, table), place), [2]), data(30522, 1024), indices(64, 512, below=30522), data(512, 1024))
run('embedding_bag', lambda o, table, ids: o.sum(o.embedding_fwd(ids, table), dims=[1]), data(500000, 128), indices(16384, 32, below=500000))
run('gather', lambda o, x, ids: o.take_along_axis(x, ids, 1), data(8192, 4096), indices(8192, 1024, below=4096))
run('embedding_backward', lambda o, table, ids, grad: o.index_put_accumulate(table, ids, grad), data(32000, 1024, dtype=F32), indices(8192, below=32000), data(8192, 1024, dtype=F32))
run('scatter', lambda o, x, ids, values: o.scatter(x, ids, values, 1), data(65536, 256, dtype=F32), indices(65536, 1, below=256), data(65536, 1, dtype=F32))
run('scan_rows', lambda o, x: o.cumsum(x, 1), data(4096, 4096, dtype=F32))
run('scan_columns', lambda o, x: o.cumsum(x, 0), data(4096, 4096, dtype=F32))
run('scan_flat', lambda o, x: o.cumsum(x, 0), data(16777216, dtype=F32))
run('route_experts', lambda o, x: tuple([t] for t in o.topk(softmax(o, x, 1), 8, dim=1)), data(65536, 256, dtype=F32))
run('top_50', lambda o, x: tuple([t] for t in o.topk(x, 50, dim=1)), data(64, 128256, dtype=F32))
run('sort_rows', lambda o, x: [o.argsort(x, 1)], data(4096, 1024, dtype=F32))
